// Score prints how the usual idioms, os.Root and SecureJoin do under containmenttest,
// as the Markdown tables of README.md. Run "go run ./score" in bench.
package main

import (
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/containment/containment/containmenttest"
	"github.com/containment/containment/internal/corpus"
)

func main() {
	text, err := tables()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(text)
}

func tables() (string, error) {
	all, err := corpus.Host()
	if err != nil {
		return "", err
	}
	var b strings.Builder
	b.WriteString("| Guard of a path | False accepts | False rejects | Advisories |\n|---|--:|--:|--:|\n")
	for _, g := range guards {
		r, err := containmenttest.Verify(g.guard)
		if err == nil && len(r.Skipped) > 0 {
			err = errors.New("this system cannot set up every case")
		}
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&b, "| %s | %d | %d | %d |\n", g.label, len(r.FalseAccepts), len(r.FalseRejects), len(r.Advisories))
	}

	b.WriteString("\n| User of a name | Leads outside | Gives the root | Refuses a valid name | Gives another file |\n|---|--:|--:|--:|--:|\n")
	for _, u := range users {
		n, err := score(all, u.use)
		if err != nil {
			return "", fmt.Errorf("%s: %w", u.label, err)
		}
		fmt.Fprintf(&b, "| %s | %d | %d | %d | %d |\n", u.label, len(n.outside), len(n.root), len(n.refused), len(n.other))
	}

	b.WriteString("\n| Store | Operations | Escapes by a name | Escapes by a link | Destroys base | False rejects |\n|---|---|---|---|---|--:|\n")
	for _, s := range stores {
		r, err := containmenttest.VerifyStore(s.open)
		if err == nil && len(r.Skipped) > 0 {
			err = errors.New("this system cannot set up every case")
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", s.label, err)
		}
		byName, byLink, ofBase := sortHarm(r.FalseAccepts)
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %s | %d |\n",
			s.label, s.operations, operationsOf(byName), operationsOf(byLink), operationsOf(ofBase), len(r.FalseRejects))
	}
	return b.String(), nil
}
