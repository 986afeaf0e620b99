package simdisk

import (
	"maps"
	"slices"
	"strings"
)

// Damage makes one byte read wrong, in a random file of the directory whose name starts with prefix. That lasts until
// the byte is written again or Mend is called, over renames and power losses too. It returns the file's name, or "".
func (d *Disk) Damage(path, prefix string) (name string) {
	d.locked(func() {
		dir := d.dirs[path]
		if dir == nil {
			return
		}
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(dir.files)), func(name string) bool {
			return !strings.HasPrefix(name, prefix) || len(dir.files[name].data) == 0
		})
		if len(names) > 0 {
			name = names[d.random.IntN(len(names))]
			f := dir.files[name]
			f.flaws, d.flawed = append(f.flaws, d.random.IntN(len(f.data))), append(d.flawed, f)
		}
	})
	return name
}

// Mend undoes all Damage.
func (d *Disk) Mend() {
	d.locked(func() {
		for _, f := range d.flawed {
			f.flaws = nil
		}
		d.flawed = nil
	})
}

// garble applies the file's flaws to what was read at an offset.
func (f *file) garble(read []byte, offset int) {
	for _, at := range f.flaws {
		if at >= offset && at < offset+len(read) {
			read[at-offset] = ^f.data[at]
		}
	}
}
