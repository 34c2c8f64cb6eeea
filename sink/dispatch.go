package sink

import (
	"fmt"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

const (
	maxFunctionLen = 128 // bytes
	maxListed      = 20  // permitted names in a hint
)

func dispatchFinding(path, problem string, functions []string) Decision {
	hint := `Send the name of one ordinary public function, such as "sum". For any other, ` +
		`ask the user to list it in dispatch_args.`
	if len(functions) > 0 {
		hint = fmt.Sprintf("Send exactly one of %q", functions[:min(len(functions), maxListed)])
		if more := len(functions) - maxListed; more > 0 {
			hint += fmt.Sprintf(" or of the %d others in dispatch_args", more)
		}
		hint += "."
	}
	return Decision{
		Verdict:  DenyDispatchName,
		Argument: path,
		Detail:   fmt.Sprintf("argument %q selects a function, and its value %s", path, problem),
		FixHints: []string{hint},
	}
}

// dispatchProblem says why name may not be selected, or returns "".
func dispatchProblem(name []byte, functions []string) string {
	if len(functions) > 0 {
		for _, function := range functions {
			if function == string(name) {
				return ""
			}
		}
		return "is not one of the permitted names"
	}
	switch {
	case len(name) > maxFunctionLen || !identifier().Match(name):
		return fmt.Sprintf("is not one ASCII identifier of at most %d characters", maxFunctionLen)
	case name[0] == '_':
		return "is a private name"
	}
	if capability := capabilityOf(name); capability != "" {
		return "gives access to " + capability
	}
	return ""
}

var identifier = text.LazyRegexp(`^[A-Za-z_]\w*$`)

// dangerousNames lists the function names that let a caller do more than compute, in
// the languages that servers are written in. Names are compared in lower case
// and without underscores. An entry matches any run of a name's words; with a
// leading ^, a run at its start; with a leading =, the whole name.
var dangerousNames = []struct{ capability, entries string }{
	{"evaluation", `eval evaluate exec execute execfile runcode runsource runpy runpath runmodule runscript
		runinthiscontext runinnewcontext runincontext instanceeval classeval calluserfunc createfunction
		lambdify sympify parseexpr breakpoint settrace ^compile =function =query =apply =applymap =pipe =call
		=invoke =interact =assert =timeit =input =settimeout =setinterval`},
	{"import", `importlib dlopen cdll windll pydll ctypes loadlibrary import ^require ^reload =include
		=includeonce =autoload =source =modules =builtins =locate`},
	{"attribute access", `getattr setattr delattr hasattr getattribute setattribute attrgetter methodcaller
		getmembers getprototypeof setprototypeof defineproperty defineproperties constget instancevariable
		publicsend subclasses =send =globals =locals =vars =dir =mro =constructor =prototype =formatmap`},
	{"process start", `popen spawn subprocess forkpty startfile checkoutput checkcall getoutput getstatusoutput
		passthru procopen childprocess createprocess startprocess runprocess runcommand runcmd runshell ossystem
		syscall systemcall execsync spawnsync shellexec
		execl execle execlp execlpe execv execve execvp execvpe spawnl spawnle spawnlp spawnlpe spawnv
		spawnve spawnvp spawnvpe spawnp ^shell =system =fork =run =sh =bash =cmd =command =process =os =sys`},
	{"deserialisation", `pickle readpickle topickle unpickle unpickler cloudpickle dill joblib marshal unmarshal shelve deserialize
		deserialise unserialize loads readobject yamlload unsafeload fullload`},
	{"file reading or writing", `^read write ^load ^save ^open ^dump ^dumps ^export ^sink ^unlink ^chmod ^chown
		readfile readline readlines readlink readdir readinto writefile writeline writelines appendfile copyfile
		copytree removefile deletefile createfile loadfile savefile openfile sendfile fopen fdopen fread fwrite
		filegetcontents fileputcontents readstream writestream loadtxt loadmat savetxt savez savemat savefig
		genfromtxt fromregex memmap mmap imread imwrite imsave urlopen urlretrieve excelwriter excelfile hdfstore
		rmtree rmdir mkdir makedirs listdir scandir symlink extractall safeload torchload
		tofile tocsv toexcel tojson tohtml toxml tolatex tomarkdown tostring toparquet tofeather tohdf toorc
		tosql tostata togbq toclipboard tonetcdf tozarr todisk fromfile fromcsv fromparquet frompretrained
		fromdisk fileread filewrite fileopen readcsv readjson jsonload jsondump
		npload npsave scancsv scanparquet scanipc scanndjson =file =remove =rm =glob`},
}

var capabilityByEntry = func() map[string]string {
	m := make(map[string]string)
	for _, p := range dangerousNames {
		for entry := range strings.FieldsSeq(p.entries) {
			m[entry] = p.capability
		}
	}
	return m
}()

// capabilityOf returns the dangerous capability that a function name suggests, or "".
func capabilityOf(name []byte) string {
	// key holds a byte for ^ or =, then the name in lower case without underscores.
	var keyBuf [1 + maxFunctionLen]byte
	var boundsBuf [1 + maxFunctionLen]int
	key, bounds := keyBuf[:1], boundsBuf[:0]
	for i, c := range name {
		if c == '_' {
			continue
		}
		if startsWord(name, i) {
			bounds = append(bounds, len(key))
		}
		if isUpper(c) {
			c += 'a' - 'A'
		}
		key = append(key, c)
	}
	bounds = append(bounds, len(key))

	for i, start := range bounds {
		for _, end := range bounds[i+1:] {
			if capability := capabilityByEntry[string(key[start:end])]; capability != "" {
				return capability
			}
		}
	}
	key[0] = '^'
	for _, end := range bounds[1:] {
		if capability := capabilityByEntry[string(key[:end])]; capability != "" {
			return capability
		}
	}
	key[0] = '='
	return capabilityByEntry[string(key)]
}

// startsWord finds the words of snake_case, camelCase, HTTPCase and name2.
func startsWord(name []byte, i int) bool {
	if i == 0 || name[i-1] == '_' || isDigit(name[i]) != isDigit(name[i-1]) {
		return true
	}
	return isUpper(name[i]) && (!isUpper(name[i-1]) || i+1 < len(name) && name[i+1] >= 'a')
}

func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
