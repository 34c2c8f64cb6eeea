// Package injection tells whether text from the arguments of a tool call has
// become more than data in a program that a server starts: syntax in a shell's
// script, an unsafe option, a package's source, or a whole command. It does no I/O, so
// any source of execs can use it, and everything in it is safe for concurrent use.
//
// # Method
//
// It sees only the two texts, so it infers which bytes came from where. First it
// lexes the script, and marks each byte of active syntax. Then it asks, for each
// mark, whether an argument holds the same byte among the same letters and digits.
// Those survive a server that trims, quotes, escapes, strips, lower-cases or joins
// a value. Keys and argument names count as text. A field, a base name, a word, a
// part between brackets or quotes, or a long stretch of a value is enough.
//
// Text from an argument is an injection if it
//
//   - adds a command, a group, a substitution, a redirection or a comment;
//   - is expanded, as $TOKEN is, since that can leak the server's environment;
//   - ends the server's quotes and adds words, or leaves the quotes unbalanced;
//   - is only an operator, and is followed by another argument, follows an
//     unquoted item of its own list, stands where a word belongs (cut -d > -f1), or
//     redirects a file and is nowhere data.
//
// It is not one if it is quoted or escaped, stays in a here-document, is unquoted
// words with quotes of their own (--name "a b"), or is a glob, ~ or {a,b}: those
// give only words, which an unquoted value can add anyway.
//
// A script given to eval, trap or an inner sh -c is lexed too. So is a script that
// does not parse, because a shell runs the lines before the error. Unless the shell
// is known to quote as bash does, the script must be harmless to both bash and dash.
//
// # Options and packages
//
// [program.Scan] says which options of a command write or run, and where its package
// specs are. That goes for a direct exec and for each command that a script spells out.
// An option came from a value if the value has a dash before the option's letters, and
// all its other letters agree with the command around it; or if one field of it holds
// both the option and its value. A value that agrees all the way back to the program's
// name is a command line or a script, and passes.
//
// # Weak evidence
//
// The evidence is weak when a value stands once in quotes and once as syntax, when
// only a part of it matches, or when the script was probably written for another
// call ([Call.Unlikely]). Then boilerplate runs, and all else is an injection.
// Boilerplate is 2>&1, >/dev/null, $HOME and a few like it, a variable that the
// script sets, echo, cd, test, and filters such as wc -l with no file name. Text
// that is part of any call's command argument is never an injection.
//
// # What it misses
//
//   - A value that the server encodes, decodes or rewrites letter by letter.
//   - Text that reaches eval through a variable, or that a program runs itself: an
//     awk script, a subscript in bash's [[ -eq ]].
//   - ; & or | as a whole argument, where the server could have written it.
//   - < or > as a whole argument, outside a list, where the script also has it in
//     quotes, as in awk 'NR>1'.
//   - Boilerplate, where the evidence is weak.
//   - A short part from the middle of a value, if it is cut within a word at both ends
//     or has blanks around its operator; and one word such as $(id) from a long text of
//     several lines. Any manual shares as much with a server's scripts.
//   - A part with no letters or digits, other than a base name.
//   - "a" -y "b" where the server strips the outer quotes and puts the same back, until
//     it has been seen to quote that argument. It adds words, and no command.
//   - An option that the server makes from an object's key by adding the dashes.
//   - Syntax that only zsh or ksh has.
package injection
