# Telegraf with data_format = "json", single or batched. CPU and memory come as separate records,
# which the pivot joins. Set routing_tag = "host".
#   {"name":"mem","tags":{"host":"edge1"},"fields":{"used_percent":63.0},"timestamp":1767225600}
input:
  topic: telegraf
  features: [cpu.usage_user, mem.used_percent]
  entity: tags.host
  time: timestamp
  where: {tags.cpu: [cpu-total, null]}
  pivot: {name: name, value: fields, interval_seconds: 10}
