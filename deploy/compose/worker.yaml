kafka:
  bootstrap_servers: kafka:19092
input:
  topic: metrics
  entity: pump
  time: time
  features: [rpm, flow_m3h, pressure_bar, current_a, power_kw, motor_c, bearing_c, vibration]
