package jail

// Config describes a jail.
//
// Unless Literal is set, [New] expands a leading "~" or "~/", $VAR and ${VAR} in
// each path, and reads "$$" as a dollar sign. It skips empty list items, and
// follows the links in each path once. Where roots nest, the most specific one
// wins. A directory that is listed as both writable and read-only is read-only.
type Config struct {
	// Root is the project. It must be a directory, and it is writable. Relative
	// paths, in requests and in the lists below, start here and never at the
	// working directory.
	Root string

	// Writable and ReadOnly are further roots, beside the project or inside it.
	// A writable root must be a directory. A read-only root may also be a file,
	// and it need not exist yet. They are paths and not patterns: unless Literal
	// is set, a final "/**" is dropped, and a missing entry such as "*.lock" or
	// "a,b" is an error, though "app/[id]" is not. A missing entry that is a URL, or
	// has a line end or a blank around it, is always an error.
	Writable, ReadOnly []string

	// Deny holds the names and paths that an operator types. What matches one, in
	// any letter case or Unicode normalization, can be neither read nor written nor
	// listed. For a file in the format of .gitignore, use IgnoreFiles.
	//
	// ".env", "*.{pem,key}", ".aws/" and "**/.aws/credentials" match at any depth:
	// below a root, as typed and as resolved, and in the whole real path of what
	// is admitted. "/.env", "secrets/**", "config/*.yml" and "~/.ssh/**" are
	// paths from the project. A leading "/" also means the host's path. "!x" opens
	// nothing: see DenyExcept.
	//
	// A pattern that can be read in several ways denies what any of them denies, so
	// blanks, quotes or a comment around it do no harm, and a backslash may stand for
	// a slash. One that would protect less than it seems to is an error that says what
	// to write: a regular expression, a list, a URL, "!(x)", "[[:alpha:]]" or "{1..3}".
	// A pattern may have 4,096 bytes, and its braces may give 256 alternatives of
	// 16 KiB together. "~" alone and "*$py.class" are names, and are not expanded.
	// A class such as [é] matches a character, and not a byte as in Git.
	//
	// New follows the links in a path up to its first wildcard, and denies the place
	// where they lead too. A pattern that covers the project's own directory, such as
	// "/tmp" or "~/**", leaves the project open, but closes any other root there. For a
	// project at /app, "/app/*" denies all that is in it, so write "./app/*".
	Deny []string

	// InstructionDirs are read-only roots. A link that lies directly in one when
	// New runs admits its target for reading, unless that is the home directory
	// or one of its ancestors. A directory or link in a writable root admits
	// nothing, since a cloned repository can carry any link.
	InstructionDirs []string

	// EnvPrefix, if set, names two variables, PREFIX_WRITABLE and
	// PREFIX_READ_ONLY, whose path lists add to Writable and ReadOnly.
	EnvPrefix string

	// AdmitCaches lets a read admit the package cache that it lands in, for
	// reading: go/pkg/mod, .cargo/registry, .m2/repository, .gradle/caches,
	// .nuget/packages, site-packages or node_modules. The last two match any
	// project on the host. A jail admits at most 256 caches and link targets.
	AdmitCaches bool

	// Unconfined allows every path. ReadOnly, InstructionDirs and Deny still
	// apply.
	Unconfined bool

	// Literal turns expansion off for every path. Set it whenever a path is built
	// by code: a tenant named "$SHLVL" must not be given the directory "1".
	// Without it, New refuses a Root or an absolute entry that exists as typed
	// up to its first variable, and would also be expanded. That cannot help before
	// the directory exists.
	Literal bool

	// DenyExcept holds path.Match patterns for components that Deny lets through,
	// such as ".env.example". Unlike Deny, an exception matches in its own letter
	// case only, and the directory must list the entry under a name that it
	// matches. One that a shell would read differently, such as "[!x]", is an
	// error. No exception opens a path whose last name Deny spells out, or
	// anything that an ignore file denies. ".env.*" does not let ".env." through,
	// which is ".env" on FAT.
	DenyExcept []string

	// IgnoreFiles holds the paths of files in the format of .gitignore. A path in the
	// project is denied, as by Deny, if Git would ignore it by one of these files with
	// core.ignoreCase on. [New] reads each file once, and the file is read-only in the
	// jail even if it is missing. Only the listed files are read.
	//
	// Lines are relative to the directory of their file if that is in the project, and
	// else to the project. Those of .git/info/exclude start beside .git, as in Git.
	// A line with "!" undoes only earlier lines of its own file, and matches in its own
	// letter case only. A negated class such as [!a-z] also denies what it matches with
	// core.ignoreCase off. Nothing in a line is expanded, and the target of a link that
	// a line names keeps its own access.
	//
	// A file is UTF-8, or UTF-16 with a byte order mark. One that is not regular, is
	// larger than 1 MiB, or is a link out of a writable root is an error. A missing
	// file, and a line that does not do what it seems to, are [Unmatched].
	IgnoreFiles []string
}
