package program

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/text"
)

// networkTools are network clients.
var networkTools = []entry{
	{names: `aria2c lynx w3m scp sftp ssh-copy-id ssh-keyscan mosh ftp lftp tftp socat traceroute mtr dig nslookup
		host whois mail sendmail rclone gh glab hub svn mongosh aws az gcloud gsutil heroku vercel netlify flyctl
		ansible ansible-playbook`, class: Network,
		unsafe: "--config-option --editor-cmd --diff-cmd --password-command --ssh-common-args --ssh-extra-args"},
	{names: "nmap", class: Network, style: singleDash, options: "-oN=> -oX=> -oG=> -oS=>",
		unsafe: "-oN* -oX* -oG* -oA* -oS* -script/ -datadir"},
	{names: "ssh", class: Network, unsafe: "-E*", cases: map[Class]string{Run: "-V $"}},
	{names: "curl", class: Network, style: complete,
		options: `-X,--request= -d,--data= --data-raw= --data-binary= --data-urlencode= --json= -F,--form=
			--form-string= -H,--header= -I,--head -o,--output=> -T,--upload-file=< -D,--dump-header=>
			-c,--cookie-jar=> -b,--cookie= -k,--insecure -L,--location -s,--silent -w,--write-out= -m,--max-time=
			--connect-timeout= --retry= --retry-delay= --retry-max-time= --max-redirs= -u,--user= --oauth2-bearer=
			-A,--user-agent= -e,--referer= -r,--range= --limit-rate= --cacert=< -E,--cert= --key=< --noproxy=
			--url= --url-query= -x,--proxy= --preproxy= --socks4= --socks5= --socks5-hostname= --connect-to=
			--resolve= --unix-socket= --abstract-unix-socket= -K,--config=< -O,--remote-name`,
		unsafe: "--config --remote-name* --trace --trace-ascii --stderr --libcurl --etag-save --hsts --alt-svc " +
			"--engine",
		inspect: client{class: Read, hostOption: "--url", hosts: allOperands,
			detours: `--proxy --preproxy --socks4 --socks5 --socks5-hostname --connect-to --resolve --unix-socket
				--abstract-unix-socket --config`}.inspect},
	{names: "wget", class: Network, style: complete,
		options: `-O,--output-document=> -o,--output-file=> -P,--directory-prefix=> -T,--timeout= -t,--tries=
			-w,--wait= --waitretry= --header= --method= --post-data= --post-file=< --body-data= -U,--user-agent=
			-i,--input-file=< -e,--execute= --config=<`,
		unsafe:  "--execute --config --use-a* -a* --append-o* --save-cookies --warc-file",
		inspect: client{class: Read, hosts: allOperands, detours: "--input-file --execute --config"}.inspect},
	{names: "http https xh", class: Network, style: complete, inspect: httpie,
		options: "-a,--auth= -A,--auth-type= -p,--print= -o,--output=> --timeout= --proxy="},
	{names: "nc ncat netcat", class: Network, style: complete,
		options: "-w,--wait= -q= -i= -p= -s= -x,--proxy= -U,--unixsock -e,--exec=! -c,--sh-exec=!",
		inspect: client{class: Read, hosts: 1, detours: "--proxy --unixsock"}.inspect},
	{names: "telnet", class: Network, inspect: client{class: Read, hosts: 1}.inspect},
	{names: "ping ping6", class: Network, options: "-c= -i= -s= -t= -w= -W=",
		inspect: client{class: Read, hosts: allOperands}.inspect},
	{names: "psql mysql redis-cli", class: Network, options: "-h,--host=",
		unsafe:  "-o* -L* --output --log-file --tee --pager --rdb --plugin-dir",
		inspect: client{class: Run, hostOption: "--host"}.inspect},
	{names: "kubectl oc helm", class: Network,
		cases: map[Class]string{Run: "lint, template, kustomize, version --client"},
		options: "-n,--namespace= --context= --kubeconfig=< -f,--filename= -o,--output= --all -A,--all-namespaces " +
			"-l,--selector=",
		unsafe: "--kubeconfig --post-renderer --output-directory --profile-output"},
	{names: "terraform tofu", class: Network, style: singleDash, options: "-chdir=/ -var= -var-file=< -target=",
		cases: map[Class]string{Run: "fmt, validate, version"}},
}

// unclassified are programs that servers often wrap, of which only the unsafe options are known.
var unclassified = []entry{
	{names: "yt-dlp youtube-dl", unsafe: `-o* -P* --output --paths --config-location* --use-postprocessor --plugin-dirs
		--print-to-file --ffmpeg-location --downloader/ --external-downloader/ --exec*`},
	{names: "tcpdump", unsafe: "-w* -z*"},
	{names: "tshark dumpcap", unsafe: "-w* -Xlua*"},
	{names: "pg_dump pg_dumpall pg_restore", unsafe: "-f* --file"},
	{names: "mysqldump", unsafe: "-r* --result-file --tab --plugin-dir"},
	{names: "hg", unsafe: "--config --debugger"},
	{names: "gs", unsafe: "-sOutputFile* -dNOSAFER"},
	{names: "exiftool", unsafe: "-config -if -w -W -tagOut -textOut"},
	{names: "sqlmap", unsafe: "--alert --preprocess --postprocess -t --tamper/"},
}

// client says where a network client's arguments name hosts.
type client struct {
	class      Class  // of its work apart from the network
	hosts      int    // how many of its leading operands are hosts or URLs
	hostOption string // an option whose value is one
	detours    string // options that send it elsewhere
}

const allOperands = 1 << 30

func (c client) inspect(f *Facts) {
	a := f.Args
	f.use(Mentions, a.Operands)
	var hosts []argv.Word
	for _, o := range a.Options {
		if o.Name == c.hostOption {
			hosts = append(hosts, o.Value)
		}
	}
	for _, o := range a.Operands[:min(c.hosts, len(a.Operands))] {
		// What the word before may split into is seen after expansion.
		if !o.Many || o.Final || o.Text != "" || o.Index == 0 || !a.Words[o.Index-1].Open {
			hosts = append(hosts, o.Word)
		}
	}
	remote := func(w argv.Word) bool { return !IsLoopback(w) }
	if len(hosts) > 0 && !slices.ContainsFunc(hosts, remote) && !a.Has(strings.Fields(c.detours)...) {
		f.Loopback = c.class
	}
}

var httpMethod = text.LazyRegexp(`^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)$`)

// httpie reads "[METHOD] URL [ITEM...]", in which ":8000/x" is short for localhost.
func httpie(f *Facts) {
	ops := f.Args.Operands
	f.use(Mentions, ops)
	if len(ops) > 1 && httpMethod().MatchString(ops[0].Text) {
		ops = ops[1:]
	}
	if len(ops) == 0 || f.Args.Has("--proxy") {
		return
	}
	url := ops[0].Word
	if strings.HasPrefix(url.Text, ":") {
		url.Text = "localhost" + url.Text
	}
	if IsLoopback(url) {
		f.Loopback = Read
	}
}

// authority matches the start of a URL, and captures its host, its port and what ends them.
var authority = text.LazyRegexp(`^(?:(?:https?|wss?)://)?(?:\w+(?::\w*)?@)?([\w.]+|\[[\w:]+\])(:\d*)?([/?#]|$)`)

// IsLoopback reports whether a host or a URL spells out a loopback address.
func IsLoopback(w argv.Word) bool {
	if w.Is("::1") {
		return true
	}
	m := authority().FindStringSubmatch(w.Text)
	// An expansion may give the port, if the result is judged again.
	if m == nil || w.Open && m[3] == "" && (m[2] == "" || w.Final) {
		return false
	}
	addr, err := netip.ParseAddr(strings.Trim(m[1], "[]"))
	return strings.EqualFold(m[1], "localhost") || err == nil && (addr.IsLoopback() || addr.IsUnspecified())
}
