package command

// failure is an error reply. Its text starts with its code.
type failure string

func (f failure) Error() string { return string(f) }

// Redis's errors that several commands share.
const (
	errSyntax      failure = "ERR syntax error"
	errWrongType   failure = "WRONGTYPE Operation against a key holding the wrong kind of value"
	errNotInteger  failure = "ERR value is not an integer or out of range"
	errNotFloat    failure = "ERR value is not a valid float"
	errOverflow    failure = "ERR increment or decrement would overflow"
	errFloatResult failure = "ERR increment would produce NaN or Infinity"
	errMemoryFull  failure = "OOM command not allowed when used memory > 'maxmemory'."
)

// Tally's own limits.
const (
	errDiskLow       failure = "OOM command not allowed when free disk space < 'min-free-disk'."
	errValueTooLarge failure = "ERR string exceeds maximum allowed size (16 MiB)"
	errTooMuchWork   failure = "ERR work limit of one command or transaction exceeded; this command changed nothing"
	errReplyTooLarge failure = "ERR reply exceeds the limit of 32 MiB"
	errReplyLost     failure = "ERR the write was applied, but its reply exceeds the limit of 32 MiB"
)

func errExpireTime(name string) failure {
	return failure("ERR invalid expire time in '" + name + "' command")
}
