package program

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
)

// systemTools install packages or administer the machine.
var systemTools = []entry{
	{names: "docker podman docker-compose", options: "-H,--host= --context= -f,--force -a,--all", aliases: "remove,rm",
		inspect: docker},
	{names: "apt apt-get aptitude dnf yum zypper apk pacman brew port snap flatpak nix nix-env", class: Install,
		options: "-y,--assume-yes,--yes -q,--quiet", cases: map[Class]string{Run: "list, --prefix $"}},
	{names: "apt-cache dpkg-query", class: Read, inspect: noPaths},
	{names: "dpkg rpm", class: Install, options: "-l,--list -L,--listfiles -s,--status -S,--search -q,--query",
		cases: map[Class]string{Read: "--list, --listfiles, --status, --search, --query"}},
	// Builds ask these three about the machine, as Python's ctypes asks ldconfig.
	{names: "sysctl", class: Admin, options: "-w,--write -p,-f,--load? --system", inspect: sysctl},
	{names: "ldconfig", class: Admin, options: "-p,--print-cache -V,--version", inspect: each(Writes),
		cases: map[Class]string{Read: "-p, -V, -N -X", Write: "-n"}},
	{names: "update-alternatives", class: Admin,
		cases: map[Class]string{Read: "--list, --query, --display, --get-selections"}},
	{names: `sudoedit visudo newgrp passwd chpasswd chsh chfn gpasswd useradd userdel usermod adduser deluser
		groupadd groupdel groupmod addgroup delgroup mount umount losetup swapon swapoff mkswap mkfs mke2fs fsck
		fdisk sfdisk gdisk parted wipefs blkdiscard cryptsetup lvcreate lvremove vgremove diskutil mknod chattr
		setcap shutdown reboot poweroff halt init telinit kexec systemctl systemd-run service launchctl loginctl
		hostnamectl timedatectl hwclock crontab at modprobe insmod rmmod iptables ip6tables nft ufw firewall-cmd
		pfctl ifconfig ifup ifdown route setenforce update-grub grub-install csrutil nvram`, class: Admin},
}

// docker also reads "docker container rm" in its short form.
func docker(f *Facts) {
	ops := f.Args.Operands
	f.use(Mentions, ops)
	if len(ops) > 1 && (ops[0].Is("container") || ops[0].Is("image") && ops[1].Is("push")) {
		short := slices.Clone(ops[1:])
		if short[0].Is("remove") {
			short[0].Text = "rm"
		}
		f.also(short...)
	}
}

// sysctl only prints, unless it is given a value or a file of them.
func sysctl(f *Facts) {
	sets := slices.ContainsFunc(f.Args.Words, func(w argv.Word) bool { return w.Open || strings.Contains(w.Text, "=") })
	if !sets && !f.Args.Has("--write", "--load", "--system") {
		f.Class = Read
	}
}
