package extract

// TrySetModTime lets the tests see whether this system can date a link.
var TrySetModTime = trySetModTime
