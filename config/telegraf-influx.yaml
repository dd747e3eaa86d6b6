# Telegraf's Kafka output in its default format, line protocol. Set routing_tag = "asset".
#   pump,asset=p7,host=edge1 temp_c=71.25,rpm=1480i,mode="auto" 1767225600000000000
input:
  topic: telegraf
  format: influx
  where: {name: pump}
  features: ["fields.*"]
  entity: tags.asset
  time: timestamp
