// Package bench measures containment beside its peers. It is a module of its
// own, so that they stay out of the library's go.mod.
//
// Each benchmark is named BenchmarkGroup/case/contender, and the contender
// "containment" is the one that the others are compared with.
package bench
