module github.com/containment/containment/bench

go 1.25.8

require (
	github.com/cyphar/filepath-securejoin v0.7.0
	github.com/google/renameio/v2 v2.0.2
	github.com/containment/containment v0.0.0
	golang.org/x/net v0.58.0
	golang.org/x/sys v0.47.0
)

require (
	cyphar.com/go-pathrs v0.2.5 // indirect
	golang.org/x/text v0.41.0 // indirect
)

replace github.com/containment/containment => ../
