package sentinel

import (
	"net"
	"strings"
)

// Event is one message that a Sentinel publishes.
type Event struct{ Channel, Message string }

// Events tells a subscriber who knew of one master what has become of it, in Sentinel's order.
func Events(name string, before, now Master) (events []Event) {
	moved := before.Addr != now.Addr
	switch {
	case !before.Down && (moved || now.Down):
		events = append(events, Event{"+sdown", "master " + name + " " + spaced(before.Addr)})
	case before.Down && !moved && !now.Down:
		events = append(events, Event{"-sdown", "master " + name + " " + spaced(now.Addr)})
	}
	if moved {
		// Sentinel's manual spells the channel without the plus, and node-redis listens for that.
		move := strings.Join([]string{name, spaced(before.Addr), spaced(now.Addr)}, " ")
		events = append(events, Event{"+switch-master", move}, Event{"switch-master", move})
	}
	return events
}

func spaced(addr string) string {
	host, port, _ := net.SplitHostPort(addr)
	return host + " " + port
}
