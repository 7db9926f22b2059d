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
	// is set, a final "/**" is dropped, and a missing entry such as "*.lock" is
	// an error.
	Writable, ReadOnly []string

	// Deny holds patterns as a .gitignore or a shell has them. What matches one,
	// in any letter case or Unicode normalization, can be neither read nor
	// written nor listed. A pattern denies whatever any of its readings denies.
	//
	// ".env", "*.{pem,key}", ".aws/" and "**/.aws/credentials" match at any depth:
	// below a root, as typed and as resolved, and in the whole real path of what
	// is admitted. "/.env", "secrets/**", "config/*.yml" and "~/.ssh/**" are
	// paths from the project. A leading "/" also means the host's path, but the
	// project's own directory is never denied. "!x" opens nothing: see DenyExcept.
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
	// and would also be expanded.
	Literal bool

	// DenyExcept holds path.Match patterns for components that Deny lets through,
	// such as ".env.example". Unlike Deny, an exception matches in its own letter
	// case only, and the directory must list the entry under a name that it
	// matches. One that a shell would read differently, such as "[!x]", is an
	// error. No exception opens a path whose last name Deny spells out.
	DenyExcept []string
}
