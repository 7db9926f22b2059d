//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package confine

// removeAll keeps one directory open whatever the depth, and climbs back by a checked "..".
func (e Entry) removeAll(force bool) (first error) {
	here := e.sibling(".") // the directory on top of the stack
	moveTo := func(dir Entry) {
		here.close()
		here = dir
	}
	defer moveTo(Entry{})

	for stack := []dirToEmpty{{left: []string{e.name}}}; ; {
		top := &stack[len(stack)-1]
		if len(top.left) > 0 {
			name := top.left[0]
			top.left = top.left[1:]
			inside, below, err := here.sibling(name).removeOrList(force)
			if first = firstLasting(first, err); below != nil {
				moveTo(inside)
				stack = append(stack, *below)
			}
			continue
		}
		if len(stack) == 1 {
			return first
		}
		stack = stack[:len(stack)-1]
		parent := e.sibling(".")
		if len(stack) > 1 {
			var err error
			if parent, err = here.parent(stack[len(stack)-1].id); err != nil {
				return err
			}
		}
		moveTo(parent)
		first = firstLasting(first, here.sibling(top.name).Remove())
	}
}
