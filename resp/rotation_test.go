package resp

import "testing"

func TestASecondPasswordSignsInOnlyItsOwnUser(t *testing.T) {
	const wrong = "-WRONGPASS ..."
	n := start(t, Config{Password: "user1", SecondPassword: "user2", AdminPassword: "root1", SecondAdminPassword: "root2"})
	n.dial().check("AUTH user1;AUTH user2;AUTH default user2;FLUSHALL", "+OK", "+OK", "+OK", "-NOPERM ...")
	n.dial().check("AUTH admin root1;AUTH admin root2;FLUSHALL", "+OK", "+OK", "+OK")
	n.dial().check("AUTH admin user2;AUTH root2;GET a", wrong, wrong, "-NOAUTH ...")
	start(t, Config{Password: "user1", AdminPassword: "root1"}).dial().check(`AUTH "";AUTH admin ""`, wrong, wrong)
	start(t, Config{SecondAdminPassword: "root2"}).dial().check("AUTH admin root2", wrong)
}
