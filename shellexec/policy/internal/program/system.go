package program

// systemTools reach the network or administer the machine.
var systemTools = []entry{
	{names: `wget aria2c http https xh lynx w3m ssh scp sftp ssh-copy-id ssh-keyscan mosh ftp lftp tftp telnet nc ncat netcat socat
		ping ping6 traceroute mtr dig nslookup host whois nmap mail sendmail rclone gh glab hub svn psql mysql mongosh redis-cli
		aws az gcloud gsutil heroku vercel netlify flyctl ansible ansible-playbook`, class: Network},
	{names: "curl", class: Network,
		options: "-X,--request= -d,--data= -H,--header= -I,--head -o,--output=> -T,--upload-file=< -k,--insecure -L,--location -s,--silent -F,--form="},
	{names: "kubectl oc helm", class: Network,
		options: "-n,--namespace= --context= --kubeconfig=< -f,--filename= -o,--output= --all -A,--all-namespaces -l,--selector="},
	{names: "terraform tofu", class: Network, style: singleDash, options: "-chdir=/ -var= -var-file=< -target="},
	{names: "docker podman docker-compose", options: "-H,--host= --context= -f,--force -a,--all"},
	{names: "apt apt-get aptitude dnf yum zypper apk pacman brew port snap flatpak nix nix-env", class: Install,
		options: "-y,--assume-yes,--yes -q,--quiet"},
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
