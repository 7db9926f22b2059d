package jail

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/denylist"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

// These follow Config.EnvPrefix in the names of the two variables.
const (
	writableSuffix = "_WRITABLE"
	readOnlySuffix = "_READ_ONLY"
)

// A loader turns a Config into a policy.
type loader struct {
	*policy
	nameFinder
	errs    []error
	changed bool // the tree changed meanwhile, so another attempt may succeed

	listedWritable []realPath // includes those that are also listed as read-only
	homes          []configuredPath
}

// load resolves c. Its error joins one error for each bad entry.
func load(c Config) (*policy, error) {
	for attempt := 1; ; attempt++ {
		p := &policy{config: c, held: map[sys.ID][]*heldDir{}, ancestors: map[sys.ID][]string{},
			deniedWays: map[sys.ID][]deniedWay{}, fastRoots: map[string]*heldDir{}}
		l := loader{policy: p, nameFinder: nameFinder{policy: p}}
		if l.run(); l.errs == nil {
			return p, nil
		}
		if p.close(); !l.changed || attempt == sys.MaxRaces {
			return nil, errors.Join(l.errs...)
		}
	}
}

func (l *loader) run() {
	defer l.probe.close()
	c := l.config
	if conf, ok := l.resolve("Root", c.Root); ok {
		l.project = l.addWritable("Root", c.Root, conf)
	}
	if c.Unconfined {
		l.anywhere = &rootRule{Root: Root{Source: "Unconfined", Path: string(os.PathSeparator), Access: Write,
			Relaxes: "every path is allowed, unless it is read-only or denied"}}
	}
	addWritable := func(source, entry string, conf configuredPath) { l.addWritable(source, entry, conf) }
	l.each("Writable", c.Writable, addWritable)
	l.eachInEnv(writableSuffix, addWritable)
	l.each("ReadOnly", c.ReadOnly, l.addReadOnly)
	l.eachInEnv(readOnlySuffix, l.addReadOnly)
	var admitting []configuredPath
	l.each("InstructionDirs", c.InstructionDirs, func(source, entry string, conf configuredPath) {
		if l.project == nil || !l.addInstructions(source, entry, conf) {
			return
		}
		if !slices.ContainsFunc(admitting, func(old configuredPath) bool { return l.isAt(&conf.realPath, &old.realPath) == same }) {
			admitting = append(admitting, conf)
		}
	})
	l.loadDeny()
	l.each("IgnoreFiles", c.IgnoreFiles, l.addIgnoreFile)
	if l.errs != nil {
		return
	}

	l.markAllHeld()
	l.findHomes()
	for _, r := range l.roots {
		l.review(r)
	}
	if l.anywhere != nil {
		l.roots = append(l.roots, l.anywhere)
	}
	for _, conf := range admitting {
		l.admitLinks(conf)
	}
	if l.err != nil {
		l.fail("Root", c.Root, l.err)
	}
}

// fail records that an entry is bad.
func (l *loader) fail(source, entry string, err error) {
	l.changed = l.changed || treeChanged(err)
	switch {
	case errors.Is(err, fault.ErrBadRoot):
	case sys.IsServerFault(err):
		err = fault.Wrap(fault.ErrBadRoot, err)
	default:
		// The cause is not wrapped, or the program's mistake would pass for a client's bad name.
		err = fault.Because(fault.ErrBadRoot, fault.StripPath(err).Error())
	}
	l.errs = append(l.errs, fault.Path(fault.QuoteShort(source), entry, err))
}

func (l *loader) each(source string, entries []string, add func(source, entry string, conf configuredPath)) {
	for _, entry := range entries {
		if entry == "" {
			continue
		}
		if conf, ok := l.resolve(source, entry); ok {
			add(source, entry, conf)
		}
	}
}

func (l *loader) eachInEnv(suffix string, add func(source, entry string, conf configuredPath)) {
	if l.config.EnvPrefix != "" {
		name := l.config.EnvPrefix + suffix
		l.each(name, filepath.SplitList(os.Getenv(name)), add)
	}
}

// resolve expands and follows one entry, and records its failure.
func (l *loader) resolve(source, entry string) (conf configuredPath, ok bool) {
	path, isRoot := entry, source == "Root"
	var err error
	if !l.config.Literal {
		path, err = expandUnambiguous(entry, isRoot)
		// A bare "/**" is left to be refused, since it would open the whole file system.
		if dir, last := filepath.Split(strings.TrimRightFunc(path, isSeparator)); last == "**" && !isRoot && strings.Trim(dir[len(filepath.VolumeName(dir)):], `/\`) != "" {
			path = dir
		}
	}
	if err == nil && !isRoot && !filepath.IsAbs(path) {
		if l.project == nil {
			return conf, false // A relative entry needs Root, whose failure is already reported.
		}
		path, err = l.underProject(path)
	}
	if err == nil {
		conf, err = l.follow(path)
	}
	if err != nil {
		l.fail(source, entry, err)
	}
	return conf, err == nil
}

func (l *loader) isAt(path, other *realPath) likeness {
	return l.compare(path, path.last(), other, other.last())
}

var errNoNumber = errors.New("its file system does not number its files")

// hold opens the directory at component i of path for the life of the jail.
func (l *loader) hold(path *realPath, i int) (*heldDir, error) {
	c := &path.components[i]
	if c.held != nil {
		return c.held, nil
	}
	if !c.id.Known() {
		return nil, errNoNumber
	}
	files, err := openConfigured(path, i)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		err = sys.ErrChanged
	}
	if err != nil {
		return nil, err
	}
	origin, id, err := identify(files, path.upTo(i))
	if err == nil && id != c.id {
		// Opening an automount point mounts it. The next attempt sees what is mounted.
		err = sys.ErrChanged
	}
	if err != nil {
		_ = files.Close()
		return nil, err
	}
	c.held = &heldDir{dir: files, origin: origin, id: id}
	l.held[id] = append(l.held[id], c.held)
	return c.held, nil
}

// openConfigured opens component i of a configured path. Inside another root, a
// link could be swapped in, so there it follows none.
func openConfigured(path *realPath, i int) (*containment.Root, error) {
	if path.components[path.nearestHeld(i)].held != nil {
		return path.openDir(i)
	}
	return openRoot(path.upTo(i))
}

// markAllHeld marks the directories that were opened after a path through them
// had been resolved.
func (l *loader) markAllHeld() {
	mark := func(path *realPath) {
		for i := range path.components {
			if path.components[i].held == nil {
				l.markHeld(path, i)
			}
		}
	}
	for _, r := range l.readOnly {
		mark(&r.path)
	}
	for i := range l.protected {
		mark(&l.protected[i].path)
	}
}

func (l *loader) addWritable(source, entry string, conf configuredPath) *heldDir {
	var d *heldDir
	var err error
	isFile := func(c component) bool { return c.kind != sys.Directory && c.kind != sys.Missing }
	switch {
	case conf.end().kind == sys.Directory:
		d, err = l.hold(&conf.realPath, conf.last())
	case !slices.ContainsFunc(conf.components, isFile):
		err = fault.BadRoot(syscall.ENOENT)
	default:
		err = fault.Wrap(fault.ErrBadRoot, syscall.ENOTDIR)
	}
	if err != nil {
		l.fail(source, entry, err)
		return nil
	}
	if d.root == nil {
		d.root = newRootRule(source, entry, conf.realPath, Write)
		l.roots, l.writable = append(l.roots, d.root), append(l.writable, d.root)
		l.listedWritable = append(l.listedWritable, conf.realPath)
	}
	l.protect(d.root, conf)
	return d
}

// checkMissing refuses an entry that is missing because it was not written as a path. It
// would load, and protect nothing.
func (l *loader) checkMissing(conf configuredPath) error {
	i := slices.IndexFunc(conf.components, func(c component) bool { return c.kind == sys.Missing })
	if i < 1 {
		return nil
	}
	return denylist.CheckMissing(filepath.ToSlash(conf.between(i-1, conf.last())), l.config.Literal)
}

func (l *loader) addReadOnly(source, entry string, conf configuredPath) {
	if err := cmp.Or(l.checkMissing(conf), l.holdNearest(&conf.realPath)); err != nil {
		l.fail(source, entry, err)
		return
	}
	r, held := newRootRule(source, entry, conf.realPath, Read), conf.end().held
	i := slices.IndexFunc(l.roots, func(old *rootRule) bool { return old.Path == r.Path || held != nil && old == held.root })
	switch {
	case i < 0:
		l.roots, l.readOnly = append(l.roots, r), append(l.readOnly, r)
	case l.roots[i].Access == Write:
		l.writable = slices.DeleteFunc(l.writable, func(old *rootRule) bool { return old == l.roots[i] })
		l.roots[i], l.readOnly = r, append(l.readOnly, r)
	default:
		r = l.roots[i]
	}
	if held != nil {
		held.root = r
	}
	l.protect(r, conf)
	for _, path := range conf.unlinked {
		l.readOnly = append(l.readOnly, &rootRule{Root: r.Root, path: path, role: onlyProtects})
	}
}

// holdNearest holds the last directory of path that the process may open.
func (l *loader) holdNearest(path *realPath) error {
	for i, c := range slices.Backward(path.components) {
		if c.kind != sys.Directory {
			continue
		}
		if _, err := l.hold(path, i); !errors.Is(err, fs.ErrPermission) && !errors.Is(err, errNoNumber) || treeChanged(err) {
			return err
		}
	}
	return nil
}

func newRootRule(source, entry string, path realPath, access Access) *rootRule {
	return &rootRule{Root: Root{Source: source, Entry: entry, Path: path.String(), Access: access}, path: path}
}

// protect forbids removing or replacing the root r, any directory above it, and
// any link or directory that its entry passes through.
func (l *loader) protect(r *rootRule, conf configuredPath) {
	r.viaWritableLink = r.viaWritableLink || l.passesWritableLink(conf)
	for _, path := range append(conf.via, conf.realPath) {
		l.protected = append(l.protected, protectedPath{path, r})
		l.allowPassage(path)
	}
}

// allowPassage notes that requests may pass through path on their way to a root.
func (l *loader) allowPassage(path realPath) {
	for i, c := range path.components {
		if dir := path.upTo(i); c.id.Known() && !slices.Contains(l.ancestors[c.id], dir) {
			l.ancestors[c.id] = append(l.ancestors[c.id], dir)
		}
	}
	if !slices.Contains(l.shares, path.volume) {
		l.shares = append(l.shares, path.volume)
	}
}

// review says what a configured root relaxes and whether it matches anything. It
// runs once all the roots are known.
func (l *loader) review(r *rootRule) {
	if r.Relaxes = l.breadth(&r.path); l.liesIn(&r.path, &l.project.root.path) != same {
		r.Relaxes = cmp.Or(r.Relaxes, "a root outside the project")
	}
	if r.Relaxes != "" && r.viaWritableLink {
		r.Relaxes += ", reached through a link in a writable root"
	}
	switch v, end := l.verdictOn(&r.path), r.path.end(); {
	case v.deniedBelow != nil:
		l.unmatched = append(l.unmatched, Unmatched{r.Source, r.Entry, "it is denied by " + v.deniedBelow.cause()})
	case end.kind == sys.Missing:
		l.unmatched = append(l.unmatched, Unmatched{r.Source, r.Entry, r.Path + " does not exist"})
	case l.deny.inProject != nil && !v.inProject && l.liesIn(&l.project.root.path, &r.path) != different:
		// The fast path goes by names, and would not see where the lines of an ignore file start.
	case end.held != nil:
		l.fastRoots[r.Path], end.held.due = end.held, v.due
	}
}
