package program

func noPaths(*Facts) {}

// each says that every operand is a path with one use.
func each(u Use) func(*Facts) {
	return func(f *Facts) { f.use(u, f.Args.Operands) }
}

// afterText is like each, but the first operand is a pattern or a mode, unless
// one of the options stands in for it.
func afterText(u Use, options ...string) func(*Facts) {
	return func(f *Facts) {
		operands := f.Args.Operands
		if len(operands) > 0 && !f.Args.Has(options...) {
			operands = operands[1:]
		}
		f.use(u, operands)
	}
}

// toLast says that the last operand is written, unless an option names the
// target, and that the others have the given use.
func toLast(u Use) func(*Facts) {
	return func(f *Facts) {
		operands := f.Args.Operands
		if o := f.Args.Find("--target-directory"); o != nil {
			f.Paths = append(f.Paths, Path{o.Value, Writes, operands})
		} else if n := len(operands) - 1; n > 0 {
			f.Paths = append(f.Paths, Path{operands[n].Word, Writes, operands[:n]})
			operands = operands[:n]
		}
		f.use(u, operands)
	}
}

// inOut is for filters whose second operand is their output.
func inOut(f *Facts) {
	for i, o := range f.Args.Operands {
		f.MayWrite = f.MayWrite || o.Many
		if i == 0 || o.Is("-") {
			f.path(o.Word, Reads)
		} else {
			f.path(o.Word, Writes)
			f.raise(Write)
		}
	}
}
