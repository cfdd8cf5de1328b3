web: &web
  port: 0644
  on: yes
  hosts: [a, b]
copy: *web
blob: !!binary aGk=
