db:
  host: db.example.com
  user: {{ grains['id'] }}
