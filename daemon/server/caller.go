package server

import (
	"errors"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"pillard/daemon/api"
	"pillard/daemon/config"
)

// identify names the process at the other end, by the credentials that it had
// when it connected. Users and groups go by name and by number, since a static
// program finds only the names in /etc/passwd and /etc/group.
func identify(c *net.UnixConn, cfg *config.Config) (api.Caller, error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return api.Caller{}, err
	}
	var (
		cred              *unix.Ucred
		gids              []uint32
		credErr, groupErr error
	)
	err = raw.Control(func(fd uintptr) {
		cred, credErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		gids, groupErr = peerGroups(fd)
	})
	if err := errors.Join(err, credErr, groupErr); err != nil {
		return api.Caller{}, err
	}
	uid := strconv.Itoa(int(cred.Uid))
	who := api.Caller{Name: "uid " + uid}
	if u, err := user.LookupId(uid); err == nil {
		who.Name = u.Username
	}
	if cred.Uid == 0 || int(cred.Uid) == os.Geteuid() {
		who.Admin, who.Master = true, true
		return who, nil
	}
	for _, gid := range append(gids, cred.Gid) {
		number := strconv.Itoa(int(gid))
		who.Groups = append(who.Groups, number)
		if g, err := user.LookupGroupId(number); err == nil {
			who.Groups = append(who.Groups, g.Name)
		}
	}
	who.Admin = slices.Contains(who.Groups, cfg.AdminGroup)
	who.Master = cfg.MasterUser == who.Name || cfg.MasterUser == uid
	return who, nil
}

// peerGroups reads SO_PEERGROUPS, for which x/sys has no call.
func peerGroups(fd uintptr) ([]uint32, error) {
	const gidSize = 4
	for gids := make([]uint32, 64); ; {
		size := uint32(len(gids) * gidSize)
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, fd, unix.SOL_SOCKET, unix.SO_PEERGROUPS,
			uintptr(unsafe.Pointer(&gids[0])), uintptr(unsafe.Pointer(&size)), 0)
		switch errno {
		case 0:
			return gids[:size/gidSize], nil
		case unix.ERANGE:
			gids = make([]uint32, size/gidSize)
		default:
			return nil, errno
		}
	}
}
