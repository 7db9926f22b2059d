package main

import (
	"fmt"
	"testing"
)

func TestTable(t *testing.T) {
	var got table
	for _, ns := range [][2]float64{{1234, 2468}, {9000, 9000}, {1000, 4000}} {
		got.add(fmt.Sprintf(`goos: linux
BenchmarkOpen/depth-8/containment-2   	  100	  %v ns/op	  64 B/op	  3 allocs/op
BenchmarkOpen/depth-8/pathrs-lite-2   	  100	  %v ns/op	 640 B/op	 30 allocs/op
BenchmarkScale/depth-12/containment   	  100	  12.5 ns/op	   0 B/op	  0 allocs/op
BenchmarkLone/case/os.Root-2          	  100	  1 ns/op	   0 B/op	  0 allocs/op
PASS
`, ns[0], ns[1]))
	}
	const want = `| Case | Time | Allocations | Peer's time ÷ ours |
|---|--:|--:|---|
| Open/depth-8 | 1.23µs | 3 | pathrs-lite 2.00 |
| Scale/depth-12 | 12ns | 0 |  |
`
	if got.String() != want {
		t.Errorf("got\n%swant\n%s", got.String(), want)
	}
}
