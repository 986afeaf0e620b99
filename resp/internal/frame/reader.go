package frame

import (
	"io"
	"unsafe"

	"github.com/tidwall/redcon"

	"tally/resp/internal/budget"
)

const (
	smallBufferBytes    = 4 << 10
	pipelineBufferBytes = 128 << 10 // a buffer grows past this only for one large command
	freeBytes           = MaxUnauthenticatedBytes
	keptArguments       = 128
	argumentBytes       = int(unsafe.Sizeof([]byte(nil)))
)

// PoolBytes is the size of the pool that ErrNoMemory names.
const PoolBytes = 128 << 20

// ErrNoMemory means that the pool cannot hold a large command.
const ErrNoMemory Error = "ERR this node's limit of 128 MiB for large commands and queued transactions is used up; " +
	"the command was not run, connect and send it again"

// Reader buffers one connection's input. Its memory follows the bytes that arrive, never an announced length.
type Reader struct {
	buffer []byte // buffer[start:] is unread
	start  int
	guard  guard
	args   [][]byte // reused; points into buffer
	lease  budget.Lease
}

// NewReader returns a reader that takes what it needs beyond a small allowance from pool.
func NewReader(pool *budget.Pool) *Reader {
	return &Reader{buffer: make([]byte, 0, smallBufferBytes), lease: pool.Lease(freeBytes)}
}

// Buffered is the number of bytes that Next has not yet handed out.
func (r *Reader) Buffered() int { return len(r.buffer) - r.start }

// Capacity is the size of the buffer.
func (r *Reader) Capacity() int { return cap(r.buffer) }

// Full reports whether Fill has no room.
func (r *Reader) Full() bool { return len(r.buffer) == cap(r.buffer) }

// Fill reads once into the room there is. It moves nothing, so the last command stays valid.
func (r *Reader) Fill(source io.Reader) error {
	n, err := source.Read(r.buffer[len(r.buffer):cap(r.buffer)])
	r.buffer = r.buffer[:len(r.buffer)+n]
	if n > 0 {
		return nil
	}
	return err
}

// Next returns the next whole command, or nil if there is none. It skips empty commands.
// The arguments are valid until the next call of a method that may move the buffer, or of Next.
func (r *Reader) Next(authenticated bool) ([][]byte, error) {
	for {
		size, err := r.guard.scan(r.buffer[r.start:], authenticated)
		if size == 0 {
			return nil, err
		}
		command, count := r.buffer[r.start:r.start+size], r.guard.arguments
		r.start, r.guard = r.start+size, guard{}
		if args, err := r.split(command, count); len(args) > 0 || err != nil {
			return args, err
		}
	}
}

func (r *Reader) split(command []byte, count int) (args [][]byte, err error) {
	args = r.args[:0]
	if count > keptArguments {
		if !r.lease.Resize(cap(r.buffer) + count*argumentBytes) {
			return nil, ErrNoMemory
		}
		args = make([][]byte, 0, count)
	}
	if command[0] != '*' {
		args, err = splitInline(args, command)
	} else if count > 0 {
		// Unlike redcon.Parse, this neither copies nor allocates.
		_, args, _, _, err = redcon.ReadNextCommand(command, args)
	}
	if cap(args) > cap(r.args) && cap(args) <= keptArguments {
		r.args = args
	}
	return args, err
}

// MakeRoom prepares for Fill once Next has found no whole command. It may move the buffer.
func (r *Reader) MakeRoom() error {
	switch unread := r.Buffered(); {
	case unread == cap(r.buffer):
		if !r.resize(2 * unread) {
			return ErrNoMemory
		}
	case cap(r.buffer) > pipelineBufferBytes && unread < pipelineBufferBytes:
		r.resize(pipelineBufferBytes)
	case r.start > 0:
		r.buffer, r.start = append(r.buffer[:0], r.buffer[r.start:]...), 0
		r.lease.Resize(cap(r.buffer))
	}
	return nil
}

// Widen makes room for more of a deep pipeline, if memory is plentiful. It may move the buffer.
func (r *Reader) Widen(pool *budget.Pool) bool {
	return cap(r.buffer) < pipelineBufferBytes && !pool.Tight() && r.resize(2*cap(r.buffer))
}

// Grown reports whether the buffer is larger than an idle connection's.
func (r *Reader) Grown() bool { return cap(r.buffer) > smallBufferBytes }

// Held reports whether the reader takes memory from the pool.
func (r *Reader) Held() bool { return r.lease.Held() }

// Shrink gives back the room that the unread bytes do not need. It may move the buffer.
func (r *Reader) Shrink() {
	size := smallBufferBytes
	for size <= r.Buffered() {
		size *= 2
	}
	if size < cap(r.buffer) {
		r.resize(size)
	}
}

// Close gives all memory back.
func (r *Reader) Close() {
	r.lease.Resize(0)
	r.buffer, r.start, r.args = nil, 0, nil
}

func (r *Reader) resize(size int) bool {
	if !r.lease.Resize(size) {
		return false
	}
	r.buffer, r.start = append(make([]byte, 0, size), r.buffer[r.start:]...), 0
	r.args = nil // they would keep the old buffer alive
	return true
}
