package shellexec

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/rules/variable"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// maxRemembered bounds both of a session's tables. Forgetting only asks again.
const maxRemembered = 256

// approvals holds the answers that a person gave for the rest of a session.
type approvals struct {
	// rules were allowed for the rest of the session, with these extras.
	rules *simplelru.LRU[string, worker.Grant]
	// late holds, by script, the parts that turned out to ask while it ran.
	late *simplelru.LRU[[sha256.Size]byte, []policy.Part]
	// tried holds, by script, the protected files that its programs went to change.
	tried *simplelru.LRU[[sha256.Size]byte, attempt]
}

func newApprovals() (c approvals) {
	// They fail only for a size that is not positive.
	c.rules, _ = simplelru.NewLRU[string, worker.Grant](maxRemembered, nil)
	c.late, _ = simplelru.NewLRU[[sha256.Size]byte, []policy.Part](maxRemembered, nil)
	c.tried, _ = simplelru.NewLRU[[sha256.Size]byte, attempt](maxRemembered, nil)
	return c
}

func (c *call) fingerprint() [sha256.Size]byte {
	return sha256.Sum256([]byte(c.work.Dir + "\x00" + c.label))
}

// askNextTime handles an ask that only expansion showed. A person is asked
// before a script runs and never in the middle, so it has stopped, and the same
// script asks when it is sent again.
func (s *Session) askNextTime(c *call, late *policy.Decision) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, _ := s.approvals.late.Get(c.fingerprint())
	s.approvals.late.Add(c.fingerprint(), append(slices.Clone(known[max(0, len(known)-32):]), asking(late.Commands)...))
	late.Suggestion = "Send that command by itself, or this script again, and the user will be asked before it runs."
}

func asking(parts []policy.Part) []policy.Part {
	return slices.DeleteFunc(slices.Clone(parts), func(p policy.Part) bool { return p.Verdict != policy.Ask })
}

// extras returns what parts need beyond what every call has.
func (c *call) extras(parts ...policy.Part) (g worker.Grant) {
	offline := !c.config.Network && c.config.Tier != sandbox.None && !c.networkIsListed()
	for _, p := range parts {
		g.Network = g.Network || p.Network && offline
		g.GitConfig = g.GitConfig || p.GitConfig
		g.Repository = g.Repository || p.Repository
		g.Agent = g.Agent || usesAgent(p)
	}
	return g
}

func includes(g, other worker.Grant) bool {
	return (g.Network || !other.Network) && (g.GitConfig || !other.GitConfig) && (g.Repository || !other.Repository) &&
		(g.Agent || !other.Agent)
}

// approve returns nil if the call may run, and widens its grant by what was approved.
func (c *call) approve(ctx context.Context, d policy.Decision, approver approval.Approver) error {
	c.keptFunctions = d.Functions
	parts, remembered := c.recall(slices.Concat(d.Commands, c.newHolders(d)))
	asks := asking(parts)
	extras := c.extras(asks...)
	if remembered = remembered && c.wanted.size() == 0; !remembered {
		q := c.question(asks, extras)
		answer, err := approval.No, error(nil)
		if approver != nil {
			answer, err = approver(ctx, q)
		}
		switch {
		case err != nil:
			return err
		case answer == approval.Session && !q.OnceOnly:
			c.remember(asks)
		case answer == approval.Always && q.Always != nil:
			_, _ = c.session.executor.kept.Keep(*q.Always) // the call has its yes all the same
		case answer != approval.Once && answer != approval.Session && answer != approval.Always:
			reason := policy.ApprovalRequired
			if len(asks) > 0 {
				reason = asks[0].Reason()
			}
			detail, _, _ := strings.Cut(c.approvalDetail(asks), triedToWrite) // that is for the person alone
			return &Refusal{
				Reason: reason, Detail: detail,
				Suggestion: "The user has not approved it. Go on without it, or ask them what to do.",
			}
		}
	}
	c.permitted = slices.Clone(c.wanted.Write)
	c.result.Remembered = remembered && len(asks) > 0
	if remembered && extras != (worker.Grant{}) {
		// Expansion may yet bring in a command that the extras were not meant for.
		c.approved.unseen, c.approved.rules = true, nil
	}
	for _, p := range asks {
		c.approved.rules, c.approved.unknown = append(c.approved.rules, p.Rule), c.approved.unknown || p.Unknown
		if p.Protected != "" {
			c.permitted = append(c.permitted, p.Protected)
		}
	}
	c.grant.Network = c.grant.Network || extras.Network
	c.grant.GitConfig, c.grant.Repository = extras.GitConfig, extras.Repository
	if extras.Agent {
		if err := c.widen(Access{Read: []string{sshAgent()}}); err != nil {
			return err
		}
	}
	return c.createWanted()
}

func (c *call) approvalDetail(asks []policy.Part) string {
	if len(asks) > 0 {
		return c.session.executor.secrets.Mask(asks[0].Detail)
	}
	return "The access that this call asks for needs approval: " + text.Line(c.wanted.parts()[0].Command) + "."
}

// recall adds what earlier runs of the script showed to its parts, and reports
// whether earlier answers settle all that asks.
func (c *call) recall(parts []policy.Part) (all []policy.Part, settled bool) {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	c.approved.rules = append(s.approvals.rules.Keys(), c.keptRules...)
	if s.approvals.late.Len() > 0 {
		late, _ := s.approvals.late.Get(c.fingerprint())
		parts = slices.Concat(parts, late)
	}
	extras := c.extras(asking(parts)...)
	if extras != (worker.Grant{}) && len(riskyEnvChanges(c.work.Env))+len(c.keptFunctions) > 0 {
		return parts, false
	}
	for _, p := range parts {
		granted, known := s.approvals.rules.Get(p.Rule)
		if slices.Contains(c.keptRules, p.Rule) && repeatable(p) {
			granted, known = c.extras(p), true
		}
		switch {
		case p.Verdict == policy.Ask && (!known || p.Unknown || !includes(granted, c.extras(p))):
			return parts, false
		// An extra holds for the whole script. Unseen, it goes only to one in
		// which every part either was given it or can make no use of it.
		case !p.Inert && extras != worker.Grant{} && (p.Verdict != policy.Ask || !includes(granted, extras)):
			return parts, false
		}
	}
	return parts, true
}

// riskyEnvChanges returns what earlier calls did to variables that could hand a
// command's extras to other code, as text that binds an answer to the values.
func riskyEnvChanges(env worker.Changes) (changes []string) {
	for name, value := range env.Set {
		if start, ok := os.LookupEnv(name); ok && start == value || !variable.Steers(name, value) {
			continue
		}
		changes = append(changes, "export "+name+"="+abridge(value))
	}
	for name := range env.Unset {
		_, setAgain := env.Set[name]
		if start, ok := os.LookupEnv(name); ok && !setAgain && variable.Steers(name, start) {
			changes = append(changes, "unset "+name)
		}
	}
	slices.Sort(changes)
	return changes
}

// abridge shows the start of a long value, and binds an answer to all of it.
func abridge(value string) string { return abridgeTo(value, 300) }

func abridgeTo(value string, shown int) string {
	if len(value) > shown {
		return fmt.Sprintf("%s… [SHA-256 %x]", value[:shown], sha256.Sum256([]byte(value)))
	}
	return value
}

func (c *call) remember(asks []policy.Part) {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	for _, p := range asks {
		if repeatable(p) {
			same := slices.DeleteFunc(slices.Clone(asks), func(other policy.Part) bool { return other.Rule != p.Rule })
			c.session.approvals.rules.Add(p.Rule, c.extras(same...))
		}
	}
}

// repeatable reports whether a yes to a part can stand for later ones.
func repeatable(p policy.Part) bool { return !p.Unknown && !p.Repository && p.Protected == "" }

// approved is what a person has allowed a call to do once its words are expanded.
type approved struct {
	// rules are the asking rules that they have allowed.
	rules []string
	// unknown is set if they agreed to a command that only expansion could tell, whatever it asks.
	unknown bool
	// unseen is set if the call has a wider grant by an earlier answer. Only rules may
	// then do more than what is inert.
	unseen bool
}

// refusal returns nil if d is allowed or approved. Nothing lifts a denial.
func (a approved) refusal(d policy.Decision) *policy.Decision {
	for i, part := range d.Commands {
		if a.unseen && d.Verdict != policy.Deny && part.Verdict == policy.Allow && !part.Inert &&
			!slices.Contains(a.rules, part.Rule) {
			part.Verdict, part.Rule, part.Unknown = policy.Ask, part.Command, true
			part.Detail = "`" + part.Command + "` could use what was granted to another command."
			d.Commands[i], d.Verdict, d.Reason, d.Detail = part, policy.Ask, policy.ApprovalRequired, part.Detail
		}
	}
	unapproved := func(part policy.Part) bool {
		return part.Verdict != policy.Allow && !a.unknown && !slices.Contains(a.rules, part.Rule)
	}
	if d.Verdict == policy.Allow || d.Verdict == policy.Ask && !slices.ContainsFunc(d.Commands, unapproved) {
		return nil
	}
	return &d
}
