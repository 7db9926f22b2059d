//go:build !unix

package jail

// harmlessFlags are the open flags of this system that cannot change a file.
const harmlessFlags = 0
