#!yaml|gpg
gpg: "-----BEGIN PGP MESSAGE-----\n\nhF4DxzCP+wPkz04SAQdAEve6nySA+rCGsxU1i4hOI2AsmMJCjkpH3WWpeWLpVU0w\nVDc/scbOjH9u25i1UBPzlph4/LLHR33ploWhv5u6RaUknS2/hN1NmehiVDwx+84q\n0kQB8swgnAuRNesk44xDUEnpA3ObumfvVS2lYYdkl2P3FeFQoDOzMRYpoZ0wsV+Z\nDxnfOG+uQrpexJLtpzHXYkbMWoXzZg==\n=qy5s\n-----END PGP MESSAGE-----\n"
