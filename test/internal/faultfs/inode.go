package faultfs

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

const (
	blockBytes    = 4096
	capacityBytes = 64 << 30
	stallPoll     = 5 * time.Millisecond
)

// An inode shows a node to the kernel for the life of one mount. The kernel
// itself sees to flock, and to the checks that its cache of names allows.
type inode struct {
	fs.Inode
	disk *FS
	node *node
}

var _ interface {
	fs.NodeGetattrer
	fs.NodeSetattrer
	fs.NodeStatfser
	fs.NodeLookuper
	fs.NodeReaddirer
	fs.NodeCreater
	fs.NodeMkdirer
	fs.NodeUnlinker
	fs.NodeRmdirer
	fs.NodeRenamer
	fs.NodeOpener
	fs.NodeReader
	fs.NodeWriter
	fs.NodeFsyncer
} = (*inode)(nil)

func (i *inode) op(kind Kind, name string) Op {
	return Op{Kind: kind, Path: path.Join(".", i.Path(nil), name)}
}

func (n *node) attr() fuse.Attr {
	mode := uint32(syscall.S_IFREG | 0o600)
	if n.entries != nil {
		mode = syscall.S_IFDIR | 0o700
	}
	return fuse.Attr{Ino: n.ino, Mode: mode, Nlink: 1, Size: uint64(n.size), Owner: *fuse.CurrentOwner()}
}

func (i *inode) show(ctx context.Context, child *node, out *fuse.EntryOut) *fs.Inode {
	out.Attr = child.attr()
	return i.NewInode(ctx, &inode{disk: i.disk, node: child}, fs.StableAttr{Mode: out.Mode & syscall.S_IFMT, Ino: child.ino})
}

func (i *inode) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	i.disk.mu.Lock()
	defer i.disk.mu.Unlock()
	out.Attr = i.node.attr()
	return 0
}

func (i *inode) Setattr(ctx context.Context, _ fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	if size, ok := in.GetSize(); ok {
		if errno := i.disk.change(i.op(Truncate, ""), func() syscall.Errno { i.node.truncate(int64(size)); return 0 }); errno != 0 {
			return errno
		}
	}
	return i.Getattr(ctx, nil, out)
}

func (i *inode) Statfs(_ context.Context, out *fuse.StatfsOut) syscall.Errno {
	i.disk.mu.Lock()
	defer i.disk.mu.Unlock()
	*out = fuse.StatfsOut{Bsize: blockBytes, Frsize: blockBytes, Blocks: capacityBytes / blockBytes, NameLen: 255}
	out.Bfree = uint64(i.disk.freeBytes / blockBytes)
	out.Bavail = out.Bfree
	return 0
}

func (i *inode) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	i.disk.mu.Lock()
	defer i.disk.mu.Unlock()
	child := i.node.entries[name]
	if child == nil {
		return nil, syscall.ENOENT
	}
	return i.show(ctx, child, out), 0
}

func (i *inode) Readdir(context.Context) (fs.DirStream, syscall.Errno) {
	i.disk.mu.Lock()
	defer i.disk.mu.Unlock()
	var list []fuse.DirEntry
	for _, name := range slices.Sorted(maps.Keys(i.node.entries)) {
		attr := i.node.entries[name].attr()
		list = append(list, fuse.DirEntry{Name: name, Mode: attr.Mode, Ino: attr.Ino})
	}
	return fs.NewListDirStream(list), 0
}

func (i *inode) Create(ctx context.Context, name string, _, _ uint32, out *fuse.EntryOut) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	child, errno := i.add(ctx, name, false, out)
	return child, nil, 0, errno
}

func (i *inode) Mkdir(ctx context.Context, name string, _ uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return i.add(ctx, name, true, out)
}

func (i *inode) add(ctx context.Context, name string, directory bool, out *fuse.EntryOut) (child *fs.Inode, errno syscall.Errno) {
	errno = i.disk.change(i.op(Create, name), func() syscall.Errno {
		if i.disk.freeBytes == 0 {
			return syscall.ENOSPC
		}
		created := i.disk.newNode(directory)
		i.node.edit(edit{name: created})
		child = i.show(ctx, created, out)
		return 0
	})
	return child, errno
}

func (i *inode) Unlink(_ context.Context, name string) syscall.Errno {
	return i.disk.change(i.op(Remove, name), func() syscall.Errno { return i.replace(name, edit{name: nil}) })
}

func (i *inode) Rmdir(ctx context.Context, name string) syscall.Errno { return i.Unlink(ctx, name) }

func (i *inode) Rename(_ context.Context, from string, parent fs.InodeEmbedder, to string, flags uint32) syscall.Errno {
	if flags != 0 {
		return syscall.EINVAL
	}
	if parent.EmbeddedInode() != i.EmbeddedInode() {
		return syscall.EXDEV
	}
	return i.disk.change(i.op(Rename, to), func() syscall.Errno {
		return i.replace(to, edit{from: nil, to: i.node.entries[from]})
	})
}

// replace makes an edit that does away with what is at name.
func (i *inode) replace(name string, e edit) syscall.Errno {
	if old := i.node.entries[name]; old != nil && len(old.entries) > 0 {
		return syscall.ENOTEMPTY
	}
	i.node.edit(e)
	return 0
}

// Open keeps the kernel's cache, as a real file system does. A reboot ends it with the mount.
func (i *inode) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	return nil, fuse.FOPEN_KEEP_CACHE, 0
}

func (i *inode) Read(_ context.Context, _ fs.FileHandle, buffer []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	i.disk.mu.Lock()
	defer i.disk.mu.Unlock()
	return fuse.ReadResultData(i.node.read(buffer, offset)), 0
}

func (i *inode) Write(_ context.Context, _ fs.FileHandle, data []byte, offset int64) (written uint32, errno syscall.Errno) {
	errno = i.disk.change(i.op(Write, ""), func() syscall.Errno {
		if size := int64(len(data)); i.node.needsSpace(offset, size) {
			if size > i.disk.freeBytes {
				return syscall.ENOSPC
			}
			i.disk.freeBytes -= size
		}
		i.node.write(data, offset)
		written = uint32(len(data))
		return 0
	})
	return written, errno
}

func (i *inode) Fsync(ctx context.Context, _ fs.FileHandle, _ uint32) syscall.Errno {
	i.disk.announce(i.op(Sync, ""))
	for i.disk.stalling() {
		// Any signal cancels ctx, but a real sync outlasts all except the one that kills.
		if ctx.Err() != nil && beingKilled(ctx) {
			return syscall.EINTR
		}
		time.Sleep(stallPoll)
	}
	return i.disk.attempt(func() syscall.Errno { i.node.sync(); return 0 })
}

func (f *FS) stalling() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.stalled && !f.off
}

// killPending finds bit 8, SIGKILL, in a thread's mask of pending signals.
var killPending = regexp.MustCompile(`(?m)^SigPnd:\s+[0-9a-f]*[13579bdf][0-9a-f]{2}$`)

// beingKilled reports whether the caller's process is ending, which it can't until it has its answer.
func beingKilled(ctx context.Context) bool {
	caller, _ := fuse.FromContext(ctx)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", caller.Pid))
	return err != nil || killPending.Match(status)
}
