package program

import "github.com/sinkguard/sinkguard/shellexec/policy/internal/argv"

// systemTools install packages or administer the machine.
var systemTools = []entry{
	{names: "docker podman docker-compose", options: "-H,--host= --context= -f,--force -a,--all", inspect: docker},
	{names: "apt apt-get aptitude dnf yum zypper apk pacman brew port snap flatpak nix nix-env", class: Install,
		options: "-y,--assume-yes,--yes -q,--quiet", cases: map[Class]string{Run: "list, --prefix $"}},
	{names: "apt-cache dpkg-query", class: Read, inspect: noPaths},
	{names: "dpkg rpm", class: Install, options: "-l,--list -L,--listfiles -s,--status -S,--search -q,--query",
		cases: map[Class]string{Read: "--list, --listfiles, --status, --search, --query"}},
	{names: `sudoedit visudo newgrp passwd chpasswd chsh chfn gpasswd useradd userdel usermod adduser deluser groupadd groupdel
		groupmod addgroup delgroup mount umount losetup swapon swapoff mkswap mkfs mke2fs fsck fdisk sfdisk gdisk parted wipefs
		blkdiscard cryptsetup lvcreate lvremove vgremove diskutil mknod chattr setcap shutdown reboot poweroff halt init telinit kexec
		systemctl systemd-run service launchctl loginctl hostnamectl timedatectl hwclock crontab at sysctl modprobe insmod rmmod
		iptables ip6tables nft ufw firewall-cmd pfctl ifconfig ifup ifdown route setenforce ldconfig update-alternatives
		update-grub grub-install csrutil nvram`, class: Admin},
}

// docker follows "docker container rm" to its short form, so that a rule for that holds.
func docker(f *Facts) {
	if ops := f.Args.Operands; len(ops) > 1 && (ops[0].Is("container") || ops[0].Is("image") && ops[1].Is("push")) {
		f.startAs(Likely, append(argv.Literal(f.Name), f.Args.Words[ops[0].Index+1:]...))
	}
	f.use(Mentions, f.Args.Operands)
}
