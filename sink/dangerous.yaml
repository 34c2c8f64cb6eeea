# Function names that let a caller do more than compute, in the languages that servers are written in.
# Names are compared in lower case and without underscores. An entry matches any run of a name's words;
# with a leading ^, a run at its start; with a leading =, the whole name.

evaluation:
  eval evaluate exec execute execfile runcode runsource runpy runpath runmodule runscript runinthiscontext
  runinnewcontext runincontext instanceeval classeval calluserfunc createfunction lambdify sympify parseexpr
  breakpoint settrace ^compile =function =query =apply =applymap =pipe =call =invoke =interact =assert =timeit =input
  =settimeout =setinterval

import:
  importlib dlopen cdll windll pydll ctypes loadlibrary import ^require ^reload =include =includeonce =autoload
  =source =modules =builtins =locate

attribute access:
  getattr setattr delattr hasattr getattribute setattribute attrgetter methodcaller getmembers getprototypeof
  setprototypeof defineproperty defineproperties constget instancevariable publicsend subclasses =send =globals
  =locals =vars =dir =mro =constructor =prototype =formatmap

process start:
  popen spawn subprocess forkpty startfile checkoutput checkcall getoutput getstatusoutput passthru procopen
  childprocess createprocess startprocess runprocess runcommand runcmd runshell ossystem syscall systemcall execsync
  spawnsync shellexec execl execle execlp execlpe execv execve execvp execvpe spawnl spawnle spawnlp spawnlpe spawnv
  spawnve spawnvp spawnvpe spawnp ^shell =system =fork =run =sh =bash =cmd =command =process =os =sys

deserialisation:
  pickle readpickle topickle unpickle unpickler cloudpickle dill joblib marshal unmarshal shelve deserialize
  deserialise unserialize loads readobject yamlload unsafeload fullload

file reading or writing:
  ^read write ^load ^save ^open ^dump ^dumps ^export ^sink ^unlink ^chmod ^chown readfile readline readlines readlink
  readdir readinto writefile writeline writelines appendfile copyfile copytree removefile deletefile createfile
  loadfile savefile openfile sendfile fopen fdopen fread fwrite filegetcontents fileputcontents readstream writestream
  loadtxt loadmat savetxt savez savemat savefig genfromtxt fromregex memmap mmap imread imwrite imsave urlopen
  urlretrieve excelwriter excelfile hdfstore rmtree rmdir mkdir makedirs listdir scandir symlink extractall safeload
  torchload tofile tocsv toexcel tojson tohtml toxml tolatex tomarkdown tostring toparquet tofeather tohdf toorc tosql
  tostata togbq toclipboard tonetcdf tozarr todisk fromfile fromcsv fromparquet frompretrained fromdisk fileread
  filewrite fileopen readcsv readjson jsonload jsondump npload npsave scancsv scanparquet scanipc scanndjson =file
  =remove =rm =glob
