package table

import "slices"

// insert gives the subtree that must follow s, if it had to split. Unless it is done, it has only made room.
func (s *subtree) insert(g Generation, number uint64, name []byte) (sibling subtree, done bool) {
	if s.children == nil {
		return s.insertInLeaf(g, number, name)
	}
	s.own(g)
	at := s.childFor(number, name)
	before := s.children[at].count
	sibling, done = s.children[at].insert(g, number, name)
	s.first, s.count = s.children[0].first, s.count+s.children[at].count+sibling.count-before
	if sibling.count == 0 {
		return sibling, done
	}
	if s.children = slices.Insert(s.children, at+1, sibling); done {
		s.mergeWithNext(g, at+1)
	}
	if len(s.children) <= maxChildren {
		return subtree{}, done
	}
	const half = maxChildren / 2
	sibling = summed(&rankedNode{generation: g, children: slices.Clone(s.children[half:])})
	s.children, s.count = slices.Clone(s.children[:half]), s.count-sibling.count
	return sibling, done
}

func (s *subtree) insertInLeaf(g Generation, number uint64, name []byte) (sibling subtree, done bool) {
	switch at, found := s.search(number, name); {
	case found:
	case s.fits(at, false, len(name)):
		s.own(g)
		s.page.insert(at, number, name, 0, nil)
		*s = summed(s.rankedNode)
	// At either end the full page stays as it is. So rising numbers leave full pages, and a huge name is never moved.
	case at == s.count:
		sibling = leafWith(g, number, name)
	case at == 0:
		sibling, *s = *s, leafWith(g, number, name)
	default:
		half := s.count / 2
		sibling = summed(&rankedNode{generation: g, page: s.section(half, s.count)})
		*s = summed(&rankedNode{generation: g, page: s.section(0, half)})
		return sibling, false
	}
	return sibling, true
}

// delete leaves s zero if it removes its last pair.
func (s *subtree) delete(g Generation, number uint64, name []byte) {
	if s.children == nil {
		if at, found := s.search(number, name); found && s.count == 1 {
			*s = subtree{}
		} else if found {
			s.own(g)
			s.remove(at)
			*s = summed(s.rankedNode)
		}
		return
	}
	s.own(g)
	at := s.childFor(number, name)
	child := &s.children[at]
	before := child.count
	child.delete(g, number, name)
	switch s.count += child.count - before; {
	case s.count == 0:
		*s = subtree{}
		return
	case child.count == 0:
		s.children = slices.Delete(s.children, at, at+1)
	case child.fill() <= 1.0/4:
		s.mergeWithNext(g, at)
	}
	if at > 0 && at < len(s.children) && s.children[at].fill() <= 1.0/4 {
		s.mergeWithNext(g, at-1)
	}
	s.first = s.children[0].first
}

// fill is the share of its room that a node uses.
func (n *rankedNode) fill() float32 {
	return max(float32(len(n.children))/maxChildren, float32(len(n.slots))/maxPageRecords, float32(len(n.data))/maxPageBytes)
}

// mergeWithNext joins two children, if that leaves room enough that they won't soon split again.
func (n *rankedNode) mergeWithNext(g Generation, at int) {
	if at+1 >= len(n.children) || n.children[at].fill()+n.children[at+1].fill() > 3.0/4 {
		return
	}
	left, right := &n.children[at], n.children[at+1]
	left.own(g)
	left.children, left.count = append(left.children, right.children...), left.count+right.count
	for i := range right.slots {
		left.page.insert(len(left.slots), right.slots[i].hash, right.key(i), 0, nil)
	}
	n.children = slices.Delete(n.children, at+1, at+2)
}
