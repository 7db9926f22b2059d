module github.com/containment/containment

go 1.25.8

require golang.org/x/sys v0.47.0
