package stdlib

import (
	"tally/fsm/internal/script/vm"
)

var tableLibrary = vm.NewLibrary(map[string]vm.Builtin{
	"concat": joinItems, "insert": insert, "remove": remove, "sort": sortItems,
	"foreach": forEach, "foreachi": forEachItem, "maxn": maxIndex,
	"getn": func(t *vm.Thread) int { return t.Return(vm.Number(t.CheckTable(1).Len())) },
	"setn": func(t *vm.Thread) int { t.Errorf("'setn' is obsolete"); return 0 },
}, nil)

func joinItems(t *vm.Thread) int {
	separator, table := t.OptString(2, ""), t.CheckTable(1)
	first, last := t.OptInt(3, 1), t.OptInt(4, table.Len())
	out := t.NewBuffer()
	for i := first; i <= last; i++ {
		t.Spend(1)
		text, ok := t.ToString(table.At(i))
		if !ok {
			t.Errorf("invalid value (%s) at index %d in table for 'concat'", vm.TypeName(table.At(i)), i)
		}
		if out.Add(text); i < last {
			out.Add(separator)
		}
	}
	return t.Return(out.Value())
}

func insert(t *vm.Thread) int {
	table := t.CheckTable(1)
	end := table.Len() + 1
	switch t.Count() {
	case 2:
		t.SetAt(table, end, t.Arg(2))
	case 3:
		position := t.CheckInt(2)
		t.SpendValues(max(end-position, 0))
		t.Spend(2 * max(-position, 0)) // keys below 1 are hashed
		for i := end; i > position; i-- {
			t.SetAt(table, i, table.At(i-1))
		}
		t.SetAt(table, position, t.Arg(3))
	default:
		t.Errorf("wrong number of arguments to 'insert'")
	}
	return 0
}

func remove(t *vm.Thread) int {
	table := t.CheckTable(1)
	last := table.Len()
	position := t.OptInt(2, last)
	if position < 1 || position > last {
		return 0
	}
	t.SpendValues(last - position)
	removed := table.At(position)
	for i := position; i < last; i++ {
		t.SetAt(table, i, table.At(i+1))
	}
	t.SetAt(table, last, vm.Nil)
	return t.Return(removed)
}

func maxIndex(t *vm.Thread) int {
	var highest vm.Number
	for key := range t.Pairs(t.CheckTable(1)) {
		if n, ok := key.(vm.Number); ok && n > highest {
			highest = n
		}
	}
	return t.Return(highest)
}

func forEach(t *vm.Thread) int {
	table, visit := t.CheckTable(1), t.CheckFunction(2)
	for key, value := t.Next(table, vm.Nil); key != vm.Nil; key, value = t.Next(table, key) {
		if result := t.Call(visit, key, value); result != vm.Nil {
			return t.Return(result)
		}
	}
	return 0
}

func forEachItem(t *vm.Thread) int {
	table, visit := t.CheckTable(1), t.CheckFunction(2)
	for i := range table.Len() {
		if result := t.Call(visit, vm.Number(i+1), table.At(i+1)); result != vm.Nil {
			return t.Return(result)
		}
	}
	return 0
}

// sortItems is a merge sort of our own: a script sees each comparison, so they must not change with Go's version.
func sortItems(t *vm.Thread) int {
	table, less := t.CheckTable(1), t.Less
	if t.Arg(2) != vm.Nil {
		order := t.CheckFunction(2)
		less = func(a, b vm.Value) bool { return vm.Truthy(t.Call(order, a, b)) }
	}
	t.Spend(table.Len())
	t.Allocate(24 * table.Len())
	items := make([]vm.Value, table.Len())
	for i := range items {
		items[i] = table.At(i + 1)
	}
	mergeSort(t, items, make([]vm.Value, len(items)/2), less)
	for i, item := range items {
		t.SetAt(table, i+1, item)
	}
	return 0
}

func mergeSort(t *vm.Thread, items, spare []vm.Value, less func(a, b vm.Value) bool) {
	if len(items) < 2 {
		return
	}
	left, right := items[:len(items)/2], items[len(items)/2:]
	mergeSort(t, left, spare, less)
	mergeSort(t, right, spare, less)
	t.Spend(len(items))
	left = spare[:copy(spare, left)]
	for i := 0; len(left) > 0; i++ {
		if len(right) > 0 && less(right[0], left[0]) {
			items[i], right = right[0], right[1:]
		} else {
			items[i], left = left[0], left[1:]
		}
	}
}
