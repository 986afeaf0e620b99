package leadership

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestLeadershipSeenTwiceInOneTermRunsOneJobAfterTheOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, running := New(t.Context()), make(chan *LeaderTerm, 1)
		go l.WhileLeading("a", func(term *LeaderTerm) {
			select {
			case running <- term:
			default:
				t.Error("two jobs run at once")
			}
			term.Establish()
			<-term.Ctx.Done()
			time.Sleep(time.Second)
			<-running
		})
		for _, leader := range []string{"a", "", "a"} {
			l.Follow(leader, 2)
			synctest.Wait()
		}
		if l.Current().Established() {
			t.Error("the second stretch is established by the first one's job")
		}
		if time.Sleep(2 * time.Second); !l.Current().Established() {
			t.Error("the end of the first job undid the second")
		}
		if l.Follow("", 3); l.WithoutLeaderFor() == 0 {
			t.Error("it has a leader")
		}
		time.Sleep(2 * time.Second)
		if l.Follow("", 4); l.WithoutLeaderFor() != 2*time.Second {
			t.Errorf("after a failed election, it has had no leader for %s", l.WithoutLeaderFor())
		}
	})
}
