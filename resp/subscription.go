package resp

import (
	"fmt"
	"slices"

	"tally/internal/glob"
	"tally/internal/reply"
	"tally/resp/internal/sentinel"
)

const (
	maxSubscriptions = 32
	maxTopicBytes    = 128
)

// A topicKind tells channels from patterns.
type topicKind int

const (
	channels topicKind = iota
	patterns
)

func (k topicKind) prefix() string { return [...]string{channels: "", patterns: "p"}[k] }

type subscriptions struct {
	topics    [2][]string     // by topicKind
	announced sentinel.Master // as the client last knew it
}

func (s *subscriptions) count() int { return len(s.topics[channels]) + len(s.topics[patterns]) }

// onlyListens reports whether the connection is limited to a subscriber's commands.
func (c *conn) onlyListens() bool { return c.protocol == reply.RESP2 && c.subscriptions.count() > 0 }

func (c *conn) noteSubscriptions() {
	c.channelCount, c.patternCount = len(c.subscriptions.topics[channels]), len(c.subscriptions.topics[patterns])
	c.subscribed.Store(c.subscriptions.count() > 0)
}

func (k topicKind) subscribe(c *conn, args [][]byte) {
	s, topics := &c.subscriptions, args[1:]
	if !s.haveRoom(k, topics) {
		c.fail(fmt.Sprintf("ERR the limit is %d subscriptions of %d bytes each", maxSubscriptions, maxTopicBytes))
		return
	}
	if s.count() == 0 {
		c.subscribed.Store(true) // first, so that no change goes unannounced
		s.announced = c.server.viewCluster().master
	}
	for _, topic := range topics {
		if !slices.Contains(s.topics[k], string(topic)) {
			s.topics[k] = append(s.topics[k], string(topic))
		}
		c.confirm(k.prefix()+"subscribe", string(topic))
	}
	c.noteSubscriptions()
}

func (s *subscriptions) haveRoom(kind topicKind, topics [][]byte) bool {
	total := s.count()
	for _, topic := range topics {
		if len(topic) > maxTopicBytes {
			return false
		}
		if !slices.Contains(s.topics[kind], string(topic)) {
			total++
		}
	}
	return max(total, len(topics)) <= maxSubscriptions
}

func (k topicKind) unsubscribe(c *conn, args [][]byte) {
	s, event := &c.subscriptions, k.prefix()+"unsubscribe"
	var topics []string
	for _, topic := range args[1:] {
		topics = append(topics, string(topic))
	}
	if len(topics) == 0 {
		topics = slices.Clone(s.topics[k])
	}
	if len(topics) == 0 {
		c.out = c.protocol.Null(reply.BulkString(c.protocol.Push(c.out, 3), event))
		c.out = reply.Int(c.out, int64(s.count()))
	}
	for _, topic := range topics {
		s.topics[k] = slices.DeleteFunc(s.topics[k], func(held string) bool { return held == topic })
		c.confirm(event, topic)
	}
	c.noteSubscriptions()
}

func (c *conn) confirm(event, topic string) {
	c.out = c.protocol.Push(c.out, 3)
	c.bulks(event, topic)
	c.out = reply.Int(c.out, int64(c.subscriptions.count()))
}

// announceMaster tells a subscriber what has become of the master. It runs between rounds.
func (c *conn) announceMaster() {
	s := &c.subscriptions
	if s.count() == 0 {
		return
	}
	before := s.announced
	s.announced = c.server.master.current()

	c.beginRound()
	defer c.endRound()
	for _, name := range c.server.master.names.All() {
		for _, event := range sentinel.Events(name, before, s.announced) {
			c.publish(event)
		}
	}
}

func (c *conn) publish(event sentinel.Event) {
	if slices.Contains(c.subscriptions.topics[channels], event.Channel) {
		c.out = c.protocol.Push(c.out, 3)
		c.bulks("message", event.Channel, event.Message)
	}
	for _, pattern := range c.subscriptions.topics[patterns] {
		if glob.Match([]byte(pattern), []byte(event.Channel)) {
			c.out = c.protocol.Push(c.out, 4)
			c.bulks("pmessage", pattern, event.Channel, event.Message)
		}
	}
}
