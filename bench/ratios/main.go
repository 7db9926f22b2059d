// Ratios runs the benchmarks and prints, for each case, how many times faster
// containment is than each peer. Run it in the directory bench:
//
//	go run ./ratios [-bench REGEXP] [-rounds N] [-time DURATION]
//
// Each round runs every contender once, so that a drift in the machine's speed
// meets them all alike. A figure is the median over the rounds.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
)

func main() {
	pattern := flag.String("bench", ".", "the benchmarks to run, as for go test")
	rounds := flag.Int("rounds", 5, "how often to run each")
	duration := flag.String("time", "200ms", "how long to run each in a round, as for go test -benchtime")
	flag.Parse()
	if *rounds < 1 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*pattern, *duration, *rounds); err != nil {
		fmt.Fprintln(os.Stderr, "ratios:", err)
		os.Exit(1)
	}
}

func run(pattern, duration string, rounds int) error {
	var t table
	for round := range rounds {
		fmt.Fprintf(os.Stderr, "round %d of %d\n", round+1, rounds)
		out, err := exec.Command("go", "test", "-run=^$", "-bench="+pattern, "-benchtime="+duration, "-timeout=0", ".").CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, bytes.TrimSpace(out))
		}
		t.add(string(out))
	}
	if len(t.cases) == 0 {
		return fmt.Errorf("no benchmark matches %q; is this the directory bench?", pattern)
	}
	_, err := fmt.Print(t.String())
	return err
}
