version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilerr
    - nolintlint
    - reassign
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        saltbridge:
          files: ["**/saltbridge/**"]
          deny:
            - pkg: pillard/daemon
              desc: imports run cmd -> daemon -> saltbridge
            - pkg: pillard/cmd
              desc: imports run cmd -> daemon -> saltbridge
        daemon:
          files: ["**/daemon/**"]
          deny:
            - pkg: pillard/cmd
              desc: imports run cmd -> daemon -> saltbridge
        # In daemon, each of these packages imports only those before it.
        audit:
          files: ["**/daemon/audit/*.go", "!$test"]
          deny:
            - pkg: pillard/daemon/gate
            - pkg: pillard/daemon/records
            - pkg: pillard/daemon/secrets
            - pkg: pillard/daemon/pillar
            - pkg: pillard/daemon/roots
            - pkg: pillard/daemon/fleet
            - pkg: pillard/daemon/tasks
            - pkg: pillard/daemon/api
        gate:
          files: ["**/daemon/gate/*.go", "!$test"]
          deny:
            - pkg: pillard/daemon/records
            - pkg: pillard/daemon/secrets
            - pkg: pillard/daemon/pillar
            - pkg: pillard/daemon/roots
            - pkg: pillard/daemon/fleet
            - pkg: pillard/daemon/tasks
            - pkg: pillard/daemon/api
        records:
          files: ["**/daemon/records/*.go", "!$test"]
          deny:
            - pkg: pillard/daemon/secrets
            - pkg: pillard/daemon/pillar
            - pkg: pillard/daemon/roots
            - pkg: pillard/daemon/fleet
            - pkg: pillard/daemon/tasks
            - pkg: pillard/daemon/api
        secrets:
          files: ["**/daemon/secrets/*.go", "!$test"]
          deny:
            - pkg: pillard/daemon/pillar
            - pkg: pillard/daemon/roots
            - pkg: pillard/daemon/fleet
            - pkg: pillard/daemon/tasks
            - pkg: pillard/daemon/api
        pillar:
          files: ["**/daemon/pillar/*.go", "!$test"]
          deny:
            - pkg: pillard/daemon/roots
            - pkg: pillard/daemon/fleet
            - pkg: pillard/daemon/tasks
            - pkg: pillard/daemon/api
            - pkg: pillard/daemon/secrets
            - pkg: pillard/daemon/gate
            - pkg: pillard/daemon/audit
            - pkg: pillard/daemon/watch
        roots:
          files: ["**/daemon/roots/*.go", "!$test"]
          deny:
            - pkg: pillard/daemon/fleet
            - pkg: pillard/daemon/tasks
            - pkg: pillard/daemon/api
        fleet:
          files: ["**/daemon/fleet/*.go", "!$test"]
          deny:
            - pkg: pillard/daemon/tasks
            - pkg: pillard/daemon/api
        tasks:
          files: ["**/daemon/tasks/*.go", "!$test"]
          deny:
            - pkg: pillard/daemon/api
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: dot-imports
        - name: error-return
        - name: exported
          arguments: [disableChecksOnMethods, disableChecksOnConstants, disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
  build-tags: [long]
