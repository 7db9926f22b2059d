module github.com/containment/containment/examples/webdav

go 1.25.8

require (
	github.com/containment/containment v0.0.0
	github.com/stretchr/testify v1.12.1
	golang.org/x/net v0.58.0
)

require (
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/sys v0.47.0 // indirect
)

replace github.com/containment/containment => ../..
