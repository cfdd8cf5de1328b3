#!yaml|gpg
gpg: "-----BEGIN PGP MESSAGE-----\n\nhF4DTDKq6Riv9M4SAQdA/6wkdEwVyRvksll4E6Q9Uzl9CJEO4Onua/oY4cU+bmkw\nBMyPCVtizEn2hTO5spGPMV6/xK9kZpblw1m7i3VwH07VZ0VjX1ANQnQzGrA8cAMf\n0kQBLOJ/2w/ySKPcFoSPUvorn+SawIBMG9CPbao6WSQBs6eriiEyDba9I5bUnDw2\nzowQkThMo1gP7g2QkHq+yQ62SUnowA==\n=Thn/\n-----END PGP MESSAGE-----\n"
