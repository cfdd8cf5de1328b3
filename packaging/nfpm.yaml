# The one description of the deb and the rpm. packaging/build runs nfpm on it, in a directory
# where it has laid out the files.
name: pillard
arch: ${ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
section: admin
priority: optional
maintainer: ${MAINTAINER}
license: Apache-2.0
description: |
  fast pillar rendering and an encrypted store for a Salt master
  pillard runs beside a Salt master. It renders the pillar tree as Salt would,
  keeps further values and secrets encrypted, and serves each minion's pillar
  to the master over a Unix socket.
umask: 0o022
contents:
  - src: usr
    dst: /usr
    type: tree
  # A take-over edits this file. If the package's copy changes too, even in a comment, dpkg stops
  # the upgrade with a question, and one of the answers drops the admin's pillar_roots.
  - src: pillard.yaml
    dst: /etc/pillard/pillard.yaml
    type: config|noreplace
  - src: lintian-overrides
    dst: /usr/share/lintian/overrides/pillard
    packager: deb
  - src: pillarctl.zsh
    dst: /usr/share/zsh/vendor-completions/_pillarctl
    packager: deb
  - src: pillarctl.zsh
    dst: /usr/share/zsh/site-functions/_pillarctl
    packager: rpm
  - src: LICENSE
    dst: /usr/share/licenses/pillard/LICENSE
    type: license
    packager: rpm
# The store and the key are made at run time, so no package manager ever removes them.
scripts:
  postinstall: scripts/after-install
  preremove: scripts/before-remove
  postremove: scripts/after-remove
overrides:
  deb:
    depends: [passwd]
    # These are for taking over git_pillar.
    recommends: [git, openssh-client, ca-certificates]
    suggests: [salt-master, gpg, age, acl]
  rpm:
    depends: [shadow-utils]
    recommends: [git-core]
rpm:
  summary: Fast pillar rendering and an encrypted store for a Salt master
