package extract

// TrySetModTime lets the tests see whether this system can date a link.
var TrySetModTime = trySetModTime

// Retry is the loop that waits for a scanner on Windows.
var Retry = retry
