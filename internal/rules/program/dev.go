package program

// devTools are interpreters, build and test tools, and package managers.
var devTools = []entry{
	{names: "python pypy py ipython", class: Run, style: prefix, options: "-m= -c= -W= -X=", inspect: python,
		unsafe: "-c -m"},
	{names: "node nodejs", class: Run, style: ordered, options: "-e,--eval= -p,--print= -r,--require=",
		inspect: noPaths,
		unsafe:  "--eval --print --require --import --loader --experimental-loader --run --inspect*"},
	{names: "perl ruby php lua luajit Rscript", class: Run, style: prefix, inspect: noPaths,
		options: "-e= -E= -r= -I= -M? -m? -i? -d?", unsafe: "-e -E -r -M -m -i -d"},
	{names: "sqlite3 duckdb", class: Run, inspect: noPaths, unsafe: "-cmd --cmd -init --init"},
	{names: "R julia tclsh guile racket elixir erl escript groovy scala kotlin ed ex dc m4",
		class: Run, inspect: noPaths},
	// Python
	{names: `pytest py.test tox nox nosetests pylint pyreverse flake8 pyflakes pycodestyle pydocstyle ruff black
		isort autopep8 yapf mypy dmypy mypyc pyright basedpyright pytype pyre ty bandit cython cythonize f2py pydoc
		sphinx-build sphinx-apidoc sphinx-quickstart mkdocs django-admin flask fastapi uvicorn gunicorn alembic
		jupyter virtualenv pre-commit behave celery streamlit daphne hypercorn pyinstaller radon vulture codespell
		pyupgrade autoflake stubgen maturin 2to3 python3-config pybabel pipdeptree pyinstrument sqlfluff`, class: Run,
		unsafe: "--basetemp --junitxml --junit-xml --pastebin --load-plugins --init-hook"},
	{names: "coverage", class: Run, options: "-m,--module=", inspect: coverage},
	// JavaScript
	{names: `tsc tsx ts-node jest vitest mocha ava tap uvu eslint prettier biome vite webpack rollup esbuild babel
		next nuxt astro nest react-scripts storybook turbo nx karma jasmine cypress stylelint oxlint tsup swc
		parcel terser sass postcss tailwindcss vue-tsc svelte-check typedoc gulp grunt ng prisma knip madge
		depcheck lint-staged commitlint npm-run-all run-s run-p`, class: Run,
		unsafe: "--require --loader --plugin --rulesdir --globalSetup --setupFiles* --outDir --outFile --outputFile*"},
	{names: "nyc c8", class: Run, style: ordered, inspect: measures(0),
		options: `-r,--reporter= -n,--include= -x,--exclude= -e,--extension= -i,--require= -c,--config=
			-o,--reports-dir= --report-dir= -t,--temp-dir= --temp-directory= --cache-dir= --nycrc-path= --src= --cwd=`},
	{names: "nodemon", class: Run, inspect: nodemon,
		options: "-x,--exec= -w,--watch= -e,--ext= -i,--ignore= -d,--delay= -s,--signal= --config= --cwd="},
	{names: "concurrently", class: Run, inspect: eachLine,
		options: "-n,--names= --name-separator= -c,--prefix-colors= -p,--prefix= -t,--timestamp-format= " +
			"-s,--success= --hide="},
	{names: "lerna", class: Run, cases: map[Class]string{Install: "add, bootstrap", Network: "publish, version"}},
	// Go and Rust
	{names: `gofmt goimports gofumpt golines gci gopls golangci-lint staticcheck gotestsum dlv golint godoc
		govulncheck gosec errcheck revive deadcode gocyclo ineffassign misspell benchstat mockgen mockery stringer
		wire swag sqlc ginkgo tinygo air rustc rustfmt rustdoc rust-analyzer rust-gdb rust-lldb cargo-* wasm-pack
		wasmtime bindgen cbindgen mdbook grcov`, class: Run},
	// C and its kin
	{names: `cc c++ c99 gcc g++ clang clang++ clang-* llvm-* cpp as nasm yasm ld ld.gold ld.lld lld mold gfortran
		nvcc emcc mpicc mpicxx cppcheck gcov gcovr lcov genhtml gprof strip ranlib objcopy addr2line patchelf otool
		ldd cmake ctest cpack ninja meson scons qmake xcodebuild autoconf autoheader automake autoreconf aclocal
		libtool libtoolize pkg-config pkgconf bison yacc flex lex gperf swig cscope astyle indent`, class: Run,
		unsafe: "-o* -MF* -wrapper -fplugin -specs --specs"},
	{names: "gdb lldb bear scan-build mpirun mpiexec", class: Run, inspect: measures(0), unsafe: "-ex --ex -x --eval*"},
	{names: "perf", class: Run, inspect: measures(1)},
	{names: "hyperfine", class: Run, inspect: eachLine, options: "-n,--command-name= -L,--parameter-list=2"},
	// The JVM
	{names: `java javac jar jarsigner javap javadoc jdb jdeps jlink jpackage jshell jps jstack jstat jmap jcmd jfr
		keytool checkstyle google-java-format kotlinc ktlint scalac scalafmt scala-cli clojure clj`, class: Run,
		unsafe: "-javaagent* -agentpath* -agentlib* -XX:On* -processor*"},
	// Other languages, documents and media
	{names: `protoc protoc-* buf irb erb rdoc rspec rubocop rails phpunit phpstan swift swiftc zig nim crystal ghc
		ghci runghc iex ocaml dune dart shellcheck shfmt bats yamllint xmllint hadolint actionlint markdownlint
		ast-grep doxygen dot pdflatex xelatex latexmk msgfmt xgettext ctags envsubst convert magick identify
		pdftotext cloc scc mlr xmlstarlet xsltproc mogrify rename`, class: Run,
		unsafe: "-o -write --plugin -shell-escape --shell-escape -pdflatex"},
	{names: "pandoc", class: Run, unsafe: "-o* --output -F* --filter -L* --lua-filter --pdf-engine-opt " +
		"--pdf-engine/ --extract-media"},
	{names: "ffmpeg ffprobe", class: Run, unsafe: "-o -report -vstats_file -passlogfile -sdp_file -dump_attachment*"},
	{names: "watchexec", class: Run, style: prefix, inspect: watchexec,
		options: `-c,--clear? -d,--debounce= --delay-run= -e,--exts= -E,--env= --emit-events-to= -f,--filter=
			--filter-file=< -j,--filter-prog= --fs-events= -i,--ignore= --ignore-file=< --map-signal= -n
			-o,--on-busy-update= --project-origin= -s,--signal= --shell= --socket= --stop-signal= --stop-timeout=
			--timeout= --color= --wrap-process= --workdir=/ -w,--watch= -W,--watch-non-recursive= -F,--watch-file=`},
	{names: "entr", class: Run, style: prefix, inspect: entr},
	{names: "direnv", style: ordered, inspect: direnv, cases: map[Class]string{Run: "exec, status, version"}},
	{names: "dotenv", class: Run, style: ordered, options: "-e,-f,--file=< -c= -v= -p=", inspect: dotenv},
	{names: "bazel bazelisk buck2 just", class: Run},
	{names: "make gmake", class: Run, inspect: targets,
		options: "-C,--directory=/ -f,--makefile,--file=< -j,--jobs? -n,--dry-run -B,--always-make -E,--eval=",
		unsafe:  "--eval --file"},
	{names: "mvn mvnw gradle gradlew ant sbt lein rake task mage invoke", class: Run, inspect: targets,
		options: "-x,--exclude-task=",
		unsafe:  "--init-script -Dmaven.ext.class.path"},
	{names: "openssl", class: Run, style: singleDash, unsafe: "-out -keyout -engine -provider-path",
		cases: map[Class]string{Network: "s_client, s_server, s_time, ocsp"}},
	{names: "go", class: Run, style: singleDash, options: "-C=/ -exec=! -toolexec=! -vettool=^ -o= -run= -tags=",
		inspect: goTool,
		unsafe:  "-o -coverprofile -cpuprofile -memprofile -trace",
		cases:   map[Class]string{Read: "version", Install: "get, install *@*, run *@*, mod download"}},
	{names: "cargo", class: Run, inspect: cargo, unsafe: "--config --target-dir",
		options: "-p,--package= --manifest-path=< --config= -Z= -q,--quiet -v,--verbose --offline --locked --frozen",
		cases: map[Class]string{
			Run: "install --list", Install: "install, add, update, fetch, vendor",
			Network: "publish, login, owner, yank, search"}},
	{names: "rustup", class: Install, style: verbs, inspect: rustup,
		cases: map[Class]string{Run: "$, show, which, run, doc, default $, toolchain list, target list, " +
			"component list"}},
	{names: "pip", class: Run, options: "-U,--upgrade -r,--requirement=< -e,--editable= -q,--quiet --python= " +
		"--proxy= --log=>",
		unsafe: "-t* --target --prefix --root --report --dest",
		cases: map[Class]string{Install: "install, uninstall, download, wheel",
			Network: "search, index, list --outdated"}},
	{names: "pipx", class: Install, inspect: subRuns, cases: map[Class]string{Run: "list $"}},
	{names: "uvx", class: Install, inspect: uvx, style: ordered, options: "--from= -w,--with= -p,--python="},
	{names: "easy_install corepack cpan cpanm luarocks opam pip-compile pip-sync", class: Install},
	{names: "twine", class: Network, cases: map[Class]string{Run: "check"}},
	{names: "uv", class: Run, inspect: subRuns,
		options: "-w,--with= -p,--python= --project= --directory=/ --extra= --group= -q,--quiet",
		cases: map[Class]string{Run: "tool list, tool dir", Network: "publish", Install: `add, remove, sync, lock,
			tool, self, python install, pip install, pip uninstall, pip sync, pip compile, run --with=*`}},
	{names: "poetry pdm pipenv hatch rye", class: Run, inspect: subRuns, options: "-C,--directory= -P,--project=",
		cases: map[Class]string{
			Install: "install, add, remove, uninstall, update, lock, sync, self", Network: "publish, search"}},
	{names: "conda mamba micromamba", class: Install, style: verbs, inspect: subRuns,
		options: "-n,--name= -p,--prefix=",
		cases:   map[Class]string{Run: "$, run, list, info, activate, deactivate, env list, env export, config --show"}},
	{names: "pyenv rbenv nvm fnm asdf", class: Run, inspect: subRuns,
		cases: map[Class]string{Install: "install, uninstall, update"}},
	{names: "mise", class: Run, inspect: mise, cases: map[Class]string{Install: "install, uninstall, update"}},
	{names: "npm", class: Install, style: verbs, inspect: npm, options: nodeOptions + " -w,--workspace=",
		aliases: npmAliases, cases: map[Class]string{
			Run: `$, run, test, start, stop, restart, ls, explain, root, prefix, bin, pkg, pack, version, help, init $,
			get, config get, config list, config ls, query, rebuild, fund, sbom, completion, cache clean,
			cache verify, cache ls`,
			Network: "publish, unpublish, deprecate, login, adduser, logout, whoami, view, search, outdated, audit, " +
				"ping, dist-tag, owner, token",
		}},
	{names: "yarn pnpm bun", class: Run, inspect: yarn, options: nodeOptions + pnpmOptions,
		aliases: "i,install rm,uninstall,remove", cases: map[Class]string{
			Run: "--version, --help, --eval=*, --print=*",
			Install: "$, install, ci, add, a, remove, update, up, upgrade, dlx, x, create, global, link, fetch, dedupe, " +
				"workspace * add",
			Network: "publish, npm, login, info, view, outdated, audit",
		}},
	{names: "npx pnpx bunx", class: Install, style: prefix, inspect: npx,
		options: "-p,--package= -c,--call=! -y,--yes --no-install,--no,--offline -w,--workspace="},
	{names: "deno", class: Run, cases: map[Class]string{Install: "install, add, upgrade, cache", Network: "publish"}},
	{names: "gem", class: Install, style: verbs,
		cases: map[Class]string{Run: "$, list, build, env, which, contents", Network: "push, yank, search"}},
	{names: "bundle bundler", class: Install, style: verbs, inspect: subRuns,
		cases: map[Class]string{Run: "exec, list, show, info, check, -v"}},
	{names: "composer", class: Run, cases: map[Class]string{Install: "install, i, require, update, u, remove, " +
		"create-project, global"}},
	{names: "dotnet", class: Run, cases: map[Class]string{Install: "restore, add package, tool install, workload",
		Network: "nuget"}},
	{names: "mix", class: Run, cases: map[Class]string{Install: "deps.get, deps.update, archive.install",
		Network: "hex.*"}},
	{names: "cabal stack", class: Run, cases: map[Class]string{Install: "install, update", Network: "upload"}},
	{names: "playwright", class: Run, cases: map[Class]string{Install: "install*"}},
}

const nodeOptions = `-g,--global -D,--save-dev -f,--force -y,--yes -s,--silent -v,--version -h,--help -F,--filter=
	--loglevel= --verbose --if-present -C,--cwd,--dir,--prefix= --registry= -p,--package= -c,--call=!`

const pnpmOptions = " -w,--workspace-root -r,--recursive --parallel --stream --no-bail --offline --bun --watch " +
	"--hot -e,--eval= --print=" +
	" --include= --exclude= --from= -j,--jobs="

const npmAliases = `i,in,ins,inst,insta,instal,isntall,add,install un,unlink,r,rm,remove,uninstall
	up,upgrade,update clean-install,ci run-script,rum,urn,run t,tst,test x,exec list,ll,la,ls why,explain
	v,info,show,view c,config pu,pub,publ,publi,publis,publish`
