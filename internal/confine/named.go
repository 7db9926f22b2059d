package confine

import "io/fs"

type namedInfo struct {
	fs.FileInfo
	name string
}

func (fi namedInfo) Name() string { return fi.name }

// Named returns fi, which may be nil, under name. If that is not its own name,
// os.SameFile no longer accepts it.
func Named(fi fs.FileInfo, name string) fs.FileInfo {
	if fi == nil || fi.Name() == name {
		return fi
	}
	return namedInfo{fi, name}
}
