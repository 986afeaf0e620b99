package command

// These constants decide results, so changing one needs a new feature level.
//
// Work is counted in the instructions of scripts, which take some 15 ns each.
const (
	entryWork       = 4_000_000 // once an entry has done this much, or replied this much, no step starts
	entryReplyBytes = 4 << 20
	stepWork        = 30_000_000
	maxReplyBytes   = 32 << 20
	maxValueBytes   = 16 << 20
	maxArguments    = 1 << 20

	commandWork  = 10
	argumentWork = 10
	visitWork    = 2  // to pass over a key or field
	storeWork    = 15 // to store one
	floatWork    = 60
	bigFloatWork = 10_000
	nameKiBWork  = 8 // to compare 1,024 bytes of a key's name

	storedBytesPerWork = 8 // low enough to bound the memory that one step can take
	copiedBytesPerWork = 32
	globStepsPerWork   = 4
	itemsPerWork       = 4 // of a slice, to shift or to compare
)

const maxKeptBufferBytes = 1 << 20

// charge counts work that the size of a command's arguments or reply bounds. It cannot be refused.
func (e *Executor) charge(work int64) { e.work += work }

func (e *Executor) chargeArguments(args [][]byte) (totalBytes, longestBytes int) {
	for _, arg := range args {
		totalBytes, longestBytes = totalBytes+len(arg), max(longestBytes, len(arg))
	}
	e.charge(int64(commandWork + argumentWork*len(args) + totalBytes/storedBytesPerWork))
	return totalBytes, longestBytes
}

// afford counts any other work, or refuses it. A command must ask before it changes anything.
func (e *Executor) afford(work int64) error {
	if work > e.allowance {
		e.limitMet = errTooMuchWork
		return errTooMuchWork
	}
	e.spend(work)
	return nil
}

// spend is afford for work that has already been done.
func (e *Executor) spend(work int64) {
	e.allowance = max(e.allowance-work, 0)
	e.work += work
}
