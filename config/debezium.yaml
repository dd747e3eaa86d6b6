# Debezium change events. Paths start inside "after". The key is the table's primary key unless the
# connector sets message.key.columns, as it must on a topic with several partitions.
#   {"before":null,"after":{"id":9001,"asset":"p7","temp_c":71.25,...},"source":{...},"op":"c"}
input:
  topic: plant.public.readings
  features: [temp_c, rpm]
  entity: asset
  time: read_at
