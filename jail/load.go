package jail

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

const (
	writableSuffix = "_WRITABLE"
	readOnlySuffix = "_READ_ONLY"
)

var errNotASCII = errors.New("it does not exist, and the missing part is not ASCII, so its other spellings cannot be known; create it first")

// loader has what only Load needs.
type loader struct {
	*policy
	errs     []error
	writable []sys.ID // listed as writable, whatever else they are listed as
	homes    []route
}

// Load resolves c. Its error joins one for each bad entry.
func load(c Config) (*policy, error) {
	l := loader{policy: &policy{
		config:    c,
		held:      map[sys.ID]*dir{},
		named:     map[string][]*root{},
		shortcuts: map[string]*dir{},
		lineage:   map[sys.ID]bool{},
	}}
	if rt, ok := l.resolve("Root", c.Root); ok {
		l.project = l.addWritable("Root", c.Root, rt)
	}
	if c.Unconfined {
		l.anywhere = &root{Root: Root{Source: "Unconfined", Path: string(os.PathSeparator), Access: Write,
			Relaxes: "every path is allowed, unless it is read-only or denied"}}
	}
	addWritable := func(source, entry string, rt route) { l.addWritable(source, entry, rt) }
	l.each("Writable", c.Writable, addWritable)
	l.eachInEnv(writableSuffix, addWritable)
	l.each("ReadOnly", c.ReadOnly, l.addReadOnly)
	l.eachInEnv(readOnlySuffix, l.addReadOnly)
	var trusted []route
	l.each("InstructionDirs", c.InstructionDirs, func(source, entry string, rt route) {
		listed := slices.ContainsFunc(trusted, func(old route) bool { return old.end().id.Is(rt.end().id) })
		if l.addInstructions(source, entry, rt) && !listed {
			trusted = append(trusted, rt)
		}
	})
	for _, entry := range c.Deny {
		if p, err := parsePattern(entry); err != nil {
			l.fail("Deny", entry, fault.Wrap(fault.ErrBadRoot, err))
		} else if entry != "" {
			l.deny = append(l.deny, p)
		}
	}
	if l.errs != nil {
		l.close()
		return nil, errors.Join(l.errs...)
	}

	l.findHomes()
	for _, r := range l.roots {
		l.review(r)
	}
	if l.anywhere != nil {
		l.roots = append(l.roots, l.anywhere)
	}
	for _, rt := range trusted {
		l.admitLinks(rt)
	}
	return l.policy, nil
}

func (l *loader) fail(source, entry string, err error) {
	if !errors.Is(err, fault.ErrBadRoot) {
		// Not wrapped: this is the program's mistake, not a client's bad name.
		err = fault.Because(fault.ErrBadRoot, fault.StripPath(err).Error())
	}
	l.errs = append(l.errs, fault.Path(fault.QuoteShort(source), entry, err))
}

func (l *loader) each(source string, entries []string, add func(source, entry string, rt route)) {
	for _, entry := range entries {
		if entry == "" {
			continue
		}
		if rt, ok := l.resolve(source, entry); ok {
			add(source, entry, rt)
		}
	}
}

func (l *loader) eachInEnv(suffix string, add func(source, entry string, rt route)) {
	if l.config.EnvPrefix != "" {
		name := l.config.EnvPrefix + suffix
		l.each(name, filepath.SplitList(os.Getenv(name)), add)
	}
}

func (l *loader) resolve(source, entry string) (rt route, ok bool) {
	path, err := expand(entry)
	if err == nil && source != "Root" && !filepath.IsAbs(path) {
		if l.project == nil {
			return rt, false // It has no meaning, and Root's error says why.
		}
		path, err = l.underProject(path)
	}
	if err == nil {
		rt, err = follow(path)
	}
	if err != nil {
		l.fail(source, entry, err)
	}
	return rt, err == nil
}

// underProject makes a relative path absolute, without cleaning it.
func (p *policy) underProject(path string) (string, error) {
	// On Windows, `\x` and `C:x` would start at the working directory's drive.
	if _, err := pathtext.ParseName(path, false); err != nil {
		return "", err
	}
	return p.project.root.Path + string(os.PathSeparator) + path, nil
}

// hold opens component i of pl.
func (l *loader) hold(pl *place, i int) (*dir, error) {
	id := pl.parts[i].id
	if d := l.held[id]; d != nil {
		return d, nil
	}
	files, err := l.open(pl, i)
	if err != nil {
		return nil, err
	}
	info, err := files.Stat(".")
	if err == nil && !id.Known() {
		err = sys.ErrChanged
	}
	if err != nil {
		_ = files.Close()
		return nil, err
	}
	l.held[id] = &dir{files: files, info: info, id: id}
	return l.held[id], nil
}

// open starts at the nearest held ancestor, so that a link which is swapped in
// inside a root cannot put another directory behind the identity in pl.
func (l *loader) open(pl *place, i int) (*containment.Root, error) {
	for k, p := range slices.Backward(pl.parts[:i]) {
		if d := l.held[p.id]; d != nil {
			return d.files.OpenRoot(pl.name(k, i))
		}
	}
	return containment.OpenRoot(pl.path(i), containment.NoSymlinks())
}

func (l *loader) addWritable(source, entry string, rt route) *dir {
	d, err := l.hold(&rt.place, rt.last())
	if rt.end().kind == sys.Missing {
		err = syscall.ENOENT
	}
	if err != nil {
		l.fail(source, entry, err)
		return nil
	}
	if d.root == nil {
		d.root = newRoot(source, entry, rt.place)
		d.root.Access = Write
		l.roots = append(l.roots, d.root)
		l.writable = append(l.writable, d.id)
	}
	l.fix(d.root, rt)
	return d
}

func (l *loader) addReadOnly(source, entry string, rt route) {
	if slices.ContainsFunc(rt.parts, func(p part) bool { return p.kind == sys.Missing && !isASCII(p.name) }) {
		l.fail(source, entry, errNotASCII)
		return
	}
	r := newRoot(source, entry, rt.place)
	own := l.holdNearest(&rt.place)
	i := slices.IndexFunc(l.roots, func(old *root) bool { return old.Path == r.Path || own != nil && old == own.root })
	switch {
	case i < 0:
		l.roots = append(l.roots, r)
	case l.roots[i].Access == Write:
		l.roots[i] = r
	default:
		r = l.roots[i]
	}
	if own != nil {
		own.root = r
	}
	l.index(r)
	l.fix(r, rt)
	for _, pl := range rt.spelled {
		l.index(&root{Root: r.Root, place: pl, role: spelling})
	}
}

// holdNearest holds the last directory of pl that can be opened, and returns it
// if that is pl itself.
func (l *loader) holdNearest(pl *place) *dir {
	for i, p := range slices.Backward(pl.parts) {
		if p.kind != sys.Directory {
			continue
		}
		if d, err := l.hold(pl, i); err == nil && i == pl.last() {
			return d
		} else if err == nil {
			break
		}
	}
	return nil
}

func newRoot(source, entry string, pl place) *root {
	return &root{Root: Root{Source: source, Entry: entry, Path: pl.path(pl.last()), Access: Read}, place: pl}
}

// index has r recognized by its place.
func (l *loader) index(r *root) {
	if k := key(r.place.end().name); !slices.Contains(l.named[k], r) {
		l.named[k] = append(l.named[k], r)
	}
}

// fix keeps r, and all on the way to it, from being removed or replaced.
func (l *loader) fix(r *root, rt route) {
	r.steered = r.steered || l.steered(rt)
	for _, pl := range append(rt.via, rt.place) {
		l.fixtures = append(l.fixtures, fixture{pl, r})
		l.reach(pl)
	}
}

// reach notes that requests may pass through pl.
func (l *loader) reach(pl place) {
	for _, p := range pl.parts {
		l.lineage[p.id] = p.id.Known()
	}
	if !slices.Contains(l.shares, pl.volume) {
		l.shares = append(l.shares, pl.volume)
	}
}

// review says what a configured root relaxes and whether it matches anything,
// once all of them are known.
func (l *loader) review(r *root) {
	if r.Relaxes = l.breadth(&r.place); r.Relaxes == "" && !r.place.passes(l.project.id) {
		r.Relaxes = "a root outside the project"
	}
	if r.Relaxes != "" && r.steered {
		r.Relaxes += ", reached through a link in a writable root"
	}
	end := r.place.end()
	if pattern := l.survey(&r.place).deniedBelow; pattern != "" {
		l.unmatched = append(l.unmatched, Unmatched{r.Source, r.Entry, "it is denied by the pattern " + pattern})
	} else if end.kind == sys.Missing {
		l.unmatched = append(l.unmatched, Unmatched{r.Source, r.Entry, r.Path + " does not exist"})
	} else if d := l.held[end.id]; d != nil {
		l.shortcuts[r.Path] = d
	}
}

func (l *loader) findHomes() {
	for _, home := range slices.Compact([]string{os.Getenv("HOME"), platformHome()}) {
		rt, err := follow(home)
		if err != nil {
			rt.add("", sys.Info{}) // The ancestors that could be seen still count.
		}
		l.homes = append(l.homes, rt)
	}
}

// breadth says so if pl is far more than a project: "" if it is not.
func (l *loader) breadth(pl *place) string {
	if pl.last() == 0 {
		return "the whole file system"
	}
	id := pl.end().id
	for _, home := range l.homes {
		if id.Is(home.end().id) {
			return "the whole home directory"
		}
		if home.passes(id) || slices.ContainsFunc(home.via, func(link place) bool { return link.passes(id) }) {
			return "an ancestor of the home directory"
		}
	}
	return ""
}
