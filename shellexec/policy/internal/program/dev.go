package program

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/shellexec/policy/internal/argv"
)

// devTools are interpreters, build and test tools, and package managers.
var devTools = []entry{
	{names: "python pypy py ipython", class: Run, style: prefix, options: "-m= -c= -W= -X=", inspect: python},
	{names: "node nodejs", class: Run, style: ordered, options: "-e,--eval= -p,--print= -r,--require=", inspect: noPaths},
	{names: "perl ruby php lua luajit Rscript R julia tclsh guile racket elixir erl escript groovy scala kotlin ed ex dc m4 sqlite3 duckdb",
		class: Run, inspect: noPaths},
	// Python
	{names: `pytest py.test tox nox nosetests coverage pylint pyreverse flake8 pyflakes pycodestyle pydocstyle ruff black isort
		autopep8 yapf mypy pyright bandit cython pydoc sphinx-build sphinx-apidoc sphinx-quickstart mkdocs django-admin flask
		uvicorn gunicorn alembic jupyter virtualenv pre-commit behave celery streamlit daphne hypercorn pyinstaller radon vulture
		codespell pyupgrade autoflake stubgen maturin 2to3 python3-config`, class: Run},
	// JavaScript
	{names: `tsc tsx ts-node jest vitest mocha ava eslint prettier biome vite webpack rollup esbuild babel next turbo nx nodemon
		nyc c8 karma jasmine cypress stylelint oxlint tsup swc parcel sass postcss tailwindcss vue-tsc typedoc gulp grunt ng prisma`, class: Run},
	// Go, Rust, C and others
	{names: `gofmt goimports gofumpt gopls golangci-lint staticcheck gotestsum dlv golint godoc govulncheck gosec errcheck revive benchstat
		mockgen mockery stringer swag sqlc ginkgo cargo-nextest cargo-clippy rust-analyzer wasm-pack
		rustc rustfmt rustdoc cc c++ gcc g++ clang clang++
		cpp as ld gfortran clang-format clang-tidy cppcheck gcov lcov gdb lldb strip ranlib objcopy ldd cmake ctest ninja meson scons
		bazel autoconf automake autoreconf libtool pkg-config bison yacc flex protoc buf just java javac jar javap javadoc jdeps jlink
		jshell jps jstack jcmd keytool kotlinc ktlint scalac rspec rubocop rails phpunit phpstan swift swiftc zig nim ghc runghc ocaml dune dart shellcheck shfmt bats
		yamllint xmllint hadolint actionlint markdownlint pandoc doxygen dot pdflatex xelatex latexmk msgfmt xgettext ctags envsubst
		ffmpeg ffprobe convert magick identify pdftotext hyperfine cloc xmlstarlet xsltproc mogrify rename`, class: Run},
	{names: "make gmake", class: Run, inspect: targets,
		options: "-C,--directory=/ -f,--makefile,--file=< -j,--jobs? -n,--dry-run -B,--always-make"},
	{names: "mvn mvnw gradle gradlew ant sbt rake task", class: Run, inspect: targets, options: "-x,--exclude-task="},
	{names: "openssl", class: Run, style: singleDash, cases: map[Class]string{Network: "s_client, s_server, s_time, ocsp"}},
	{names: "go", class: Run, style: singleDash, options: "-C=/ -exec=! -toolexec=! -vettool=^ -o= -run= -tags=", inspect: goTool,
		cases: map[Class]string{Read: "version", Install: "get, install *@*, run *@*, mod download"}},
	{names: "cargo", class: Run, inspect: cargo, options: "-p,--package= --manifest-path=< --config= -Z= -q,--quiet -v,--verbose --offline --locked", cases: map[Class]string{
		Install: "install, add, update, fetch, vendor", Network: "publish, login, owner, yank, search"}},
	{names: "rustup", class: Install, style: verbs, inspect: rustup,
		cases: map[Class]string{Run: "$, show, which, run, default $, toolchain list, target list, component list"}},
	{names: "pip", class: Run, options: "-U,--upgrade -r,--requirement=< -e,--editable= -q,--quiet --python= --proxy= --log=>",
		cases: map[Class]string{Install: "install, uninstall, download, wheel", Network: "search, index, list --outdated"}},
	{names: "pipx uvx", class: Install, inspect: fetchesAndRuns, style: ordered, cases: map[Class]string{Run: "list $"}},
	{names: "easy_install corepack cpan cpanm luarocks opam pip-compile pip-sync", class: Install},
	{names: "twine", class: Network, cases: map[Class]string{Run: "check"}},
	{names: "uv", class: Run, inspect: subRuns, options: "--with= -p,--python= --project= --directory=/ --extra= --group= -q,--quiet",
		cases: map[Class]string{Network: "publish", Install: `add, remove, sync, lock, tool, self, python install, pip install,
			pip uninstall, pip sync, pip compile, run --with=*`}},
	{names: "poetry pdm pipenv hatch rye", class: Run, inspect: subRuns, cases: map[Class]string{
		Install: "install, add, remove, uninstall, update, lock, sync, self", Network: "publish, search"}},
	{names: "conda mamba micromamba", class: Install, style: verbs, inspect: subRuns, options: "-n,--name= -p,--prefix=",
		cases: map[Class]string{Run: "$, run, list, info, activate, deactivate, env list, env export"}},
	{names: "pyenv rbenv nvm asdf mise", class: Run, inspect: subRuns, cases: map[Class]string{Install: "install, uninstall, update"}},
	{names: "npm", class: Install, style: verbs, inspect: npm, options: nodeOptions + " -w,--workspace=", aliases: npmAliases, cases: map[Class]string{
		Run: `$, run, test, start, stop, restart, ls, explain, root, prefix, bin, pkg, pack, version, help, init $,
			config get, config list, config ls, query, cache clean, cache verify, cache ls`,
		Network: "publish, unpublish, deprecate, login, adduser, logout, whoami, view, search, outdated, audit, ping, dist-tag, owner, token",
	}},
	{names: "yarn pnpm bun", class: Run, inspect: npm, options: nodeOptions + pnpmOptions, aliases: "i,install rm,uninstall,remove", cases: map[Class]string{
		Run:     "--version, --help",
		Install: "$, install, ci, add, a, remove, update, up, upgrade, dlx, x, create, global, link, fetch, dedupe, workspace * add",
		Network: "publish, npm, login, info, view, outdated, audit",
	}},
	{names: "npx pnpx bunx", class: Install, style: prefix, inspect: npx,
		options: "-p,--package= -c,--call=! -y,--yes --no-install,--no,--offline -w,--workspace="},
	{names: "deno", class: Run, cases: map[Class]string{Install: "install, add, upgrade, cache", Network: "publish"}},
	{names: "gem", class: Install, style: verbs, cases: map[Class]string{Run: "$, list, build, env, which, contents", Network: "push, yank, search"}},
	{names: "bundle bundler", class: Install, style: verbs, inspect: subRuns, cases: map[Class]string{Run: "exec, list, show, info, check, -v"}},
	{names: "composer", class: Run, cases: map[Class]string{Install: "install, i, require, update, u, remove, create-project, global"}},
	{names: "dotnet", class: Run, cases: map[Class]string{Install: "restore, add package, tool install, workload", Network: "nuget"}},
	{names: "mix", class: Run, cases: map[Class]string{Install: "deps.get, deps.update, archive.install", Network: "hex.*"}},
	{names: "cabal stack", class: Run, cases: map[Class]string{Install: "install, update", Network: "upload"}},
	{names: "playwright", class: Run, cases: map[Class]string{Install: "install*"}},
}

const nodeOptions = `-g,--global -D,--save-dev -f,--force -y,--yes -s,--silent -v,--version -h,--help -F,--filter= --loglevel= --verbose
	--if-present -C,--cwd,--dir,--prefix= --registry= -p,--package= -c,--call=!`

const pnpmOptions = " -w,--workspace-root -r,--recursive --parallel --stream --no-bail --offline --bun --watch --hot"

const npmAliases = `i,in,ins,inst,insta,instal,isntall,add,install un,unlink,r,rm,remove,uninstall up,upgrade,update clean-install,ci
	run-script,rum,urn,run t,tst,test x,exec list,ll,la,ls why,explain v,info,show,view c,config pu,pub,publ,publi,publis,publish`

// python follows "-m module" to the command of that name.
func python(f *Facts) {
	o := f.Args.Find("-m", "-c")
	if o != nil {
		// A later -m is the module's own, and must not satisfy a rule.
		end := o.End
		f.Args.Options = slices.DeleteFunc(f.Args.Options, func(later argv.Option) bool { return later.Name == "-m" && later.End > end })
	}
	switch {
	case o == nil:
		// A script may be a tool's launcher, as in "python /usr/bin/pip install".
		if rest := f.Args.Rest(0); len(rest) > 0 && !rest[0].Open {
			f.startAs(Namesake, rest)
		}
	case o.Name == "-m":
		module := o.Value
		module.Text = strings.TrimSuffix(strings.TrimSuffix(module.Text, ".__main__"), "._internal")
		f.startAs(Namesake, append([]argv.Word{module}, f.Args.Words[o.End:]...))
	}
}

// subRuns follows a subcommand that runs a program in a project's environment.
func subRuns(f *Facts) {
	ops := f.Args.Operands
	if len(ops) < 2 || !slices.Contains([]string{"run", "exec", "x", "dlx"}, ops[0].Text) {
		return
	}
	// Of the operands that follow an option, any may be that option's value.
	for i := 1; i < len(ops) && i < 8; i++ {
		if f.startAs(Likely, f.Args.Rest(i)); ops[i].Index == ops[i-1].Index+1 {
			break
		}
	}
}

func npm(f *Facts) {
	ops := f.Args.Operands
	if len(ops) > 1 && !ops[0].Is("run") {
		subRuns(f)
		if slices.Contains([]string{"exec", "x"}, ops[0].Text) && !ops[1].Open && !f.Args.Has("--package") {
			f.Local = ops[1].Text
		}
	}
}

func npx(f *Facts) {
	rest := f.Args.Rest(0)
	if f.Args.Has("--offline") || len(rest) == 0 && len(f.Scripts) == 0 {
		f.Class = Run
	}
	if len(rest) > 0 && !rest[0].Open && !f.Args.Has("--package") {
		f.Local = rest[0].Text
	}
	fetchesAndRuns(f)
}

// fetchesAndRuns follows a runner to the tool that it names, less its version.
func fetchesAndRuns(f *Facts) {
	rest := slices.Clone(f.Args.Rest(0))
	if len(rest) > 1 && rest[0].Is("run") {
		rest = rest[1:]
	}
	if len(rest) > 0 {
		if at := strings.LastIndexByte(rest[0].Text, '@'); at > 0 {
			rest[0].Text = rest[0].Text[:at]
		}
		f.startAs(Likely, rest)
	}
}

func goTool(f *Facts) {
	// "go run ./cmd/name" is as good as running name.
	if rest := f.Args.Rest(1); len(rest) > 0 && f.Args.Operands[0].Is("run") && !rest[0].Open {
		if name, _, _ := strings.Cut(rest[0].Text, "@"); strings.HasSuffix(strings.TrimSuffix(name, "/"), "/sinkguard") {
			f.startAs(Likely, append(argv.Literal("sinkguard"), rest[1:]...))
		}
	}
}

// targets follows each target of a build tool, so that a rule for "mvn deploy" holds for "mvn clean deploy".
func targets(f *Facts) {
	ops := f.Args.Operands
	f.use(Mentions, ops)
	for _, o := range ops[min(1, len(ops)):] {
		f.startAs(Likely, []argv.Word{{Text: f.Name}, o.Word})
	}
}

func rustup(f *Facts) {
	if ops := f.Args.Operands; len(ops) > 0 && ops[0].Is("run") {
		f.startAs(Likely, f.Args.Rest(2))
	}
}

// cargo drops a leading +toolchain, so that rules find the subcommand.
func cargo(f *Facts) {
	if words := f.Args.Words; len(words) > 0 && strings.HasPrefix(words[0].Text, "+") {
		f.startAs(Likely, append(argv.Literal("cargo"), words[1:]...))
	}
}
