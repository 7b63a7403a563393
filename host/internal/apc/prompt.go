package apc

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

// Invocation tells the model how it is being called, so that instructions can branch on it.
type Invocation struct {
	// Kind is "runtime", "exec" or "chat".
	Kind    string
	Runtime string
}

// OnRuntime is the invocation of a run.
func OnRuntime(id string) Invocation { return Invocation{Kind: "runtime", Runtime: id} }

// After completes a system prompt.
func (i Invocation) After(instructions string) string {
	text := instructions + "\n\n# Invocation\n\ninvocation: " + i.Kind
	if i.Runtime != "" {
		text += "\nruntime: " + i.Runtime + "\n\n" + resultConvention
	}
	return strings.TrimSpace(text)
}

const rulesDir = ".apc/rules"

// A native session keeps the convention that it began with, so only its first and its last words tell where it is.
const (
	conventionStart = "You are running headless:"
	conventionEnd   = "End your reply with one line that starts with `APC_RESULT:` and gives the outcome in a few words, or the value that the task asks for."
	// BlockedOffer is the honest way to stop.
	BlockedOffer     = "If you cannot finish honestly, or need a person's answer, do not guess or weaken a test: end with one line that starts with `APC_BLOCKED:` and gives the reason or the question."
	resultConvention = conventionStart + " nobody can answer a question while you work.\n" + BlockedOffer + " Otherwise:\n" + conventionEnd
)

// Prompt is a system prompt, with what its user has to see to.
type Prompt struct {
	Text string
	// SkillDirs are the folders that the text names, for the files that skills refer to.
	SkillDirs []string
	Warnings  []string
	// LeftOut says which rule files are not in it, and why. That may be as meant, so it is not for every run to repeat.
	LeftOut []string
}

// SystemPrompt builds the system prompt for an agent, or for no agent if slug is empty.
// It holds nothing about one run, because some CLIs keep a session's first system prompt for good.
func (p Project) SystemPrompt(h home.Home, slug string, invocation Invocation) (Prompt, error) {
	prompt, err := p.Instructions(h, slug)
	prompt.Text = invocation.After(prompt.Text)
	return prompt, err
}

// Instructions is the system prompt without its invocation.
func (p Project) Instructions(h home.Home, slug string) (Prompt, error) {
	b := promptBuilder{project: p, home: h, own: p.files(), vault: userFiles(h)}
	if slug != "" {
		agent, err := p.Agent(h, slug)
		if err != nil {
			return Prompt{}, err
		}
		b.profile(agent)
		b.memory(agent)
		b.skills(agent)
	}
	b.rules()
	return Prompt{Text: strings.TrimSpace(b.text.String()), SkillDirs: b.skillDirs, Warnings: b.warnings, LeftOut: b.leftOut}, b.err
}

// ForPerson takes out of a run's system prompt what does not hold when someone is at the terminal.
func ForPerson(system string) string {
	if start := strings.LastIndex(system, conventionStart); start >= 0 && strings.HasSuffix(system, conventionEnd) {
		system = system[:start]
	}
	return strings.TrimSpace(system)
}

// WithoutSystemPrompt returns a user's message without the system prompt that a plugin put in front of it.
func WithoutSystemPrompt(message string) string {
	_, rest, found := strings.Cut(message, conventionEnd)
	if _, prompt, inline := strings.Cut(rest, "\n\n---\n\n"); found && inline {
		return prompt
	}
	return message
}

// promptBuilder keeps its first error, and adds nothing after it.
type promptBuilder struct {
	project   Project
	home      home.Home
	own       folder
	vault     folder
	text      strings.Builder
	skillDirs []string
	leftOut   []string
	warnings  []string
	err       error
}

func (b *promptBuilder) section(title, body string) {
	body = strings.TrimSpace(body)
	if body == "" || b.err != nil {
		return
	}
	fmt.Fprintf(&b.text, "# %s\n\n%s\n\n", title, body)
	if b.text.Len() > files.MaxText {
		b.err = fault.Usage.Errorf("the system prompt passes the limit of 8 MiB at %q; shorten that, or what comes before it", title)
	}
}

func (b *promptBuilder) ok(err error) bool {
	if b.err == nil {
		b.err = err
	}
	return b.err == nil
}

func (b *promptBuilder) profile(a Agent) {
	lines := []string{fmt.Sprintf("You are %s, an agent of the project %s.", a.Name, b.project.Name)}
	for _, field := range [][2]string{{"Role", a.Role}, {"Description", a.Description}, {"Default language", a.Language}} {
		if field[1] != "" {
			lines = append(lines, field[0]+": "+field[1])
		}
	}
	b.section("Agent: "+a.Slug, strings.Join(lines, "\n")+"\n\n"+a.Instructions)
}

func (b *promptBuilder) memory(a Agent) {
	if name, ok := b.own.find(agentsDir + "/" + a.Slug + "/memory.md"); ok {
		if curated, err := b.own.read(name); b.ok(err) {
			b.section("Curated memory", strings.ReplaceAll(curated, "\r\n", "\n"))
		}
	}
	if text, err := b.project.Memory(b.home, a.Slug).Read(); b.ok(err) {
		b.section("Runtime memory", text)
	}
}

func (b *promptBuilder) skills(a Agent) {
	seen := map[string]bool{}
	for _, skill := range a.Skills {
		skill = strings.TrimSuffix(strings.ToLower(skill), ".md")
		if seen[skill] || b.err != nil {
			continue
		}
		seen[skill] = true
		source, name, found := b.findSkill(skill)
		if !found {
			b.warnings = append(b.warnings, fmt.Sprintf("the skill %q of agent %s was not found, so it is left out; add .apc/skills/%s.md, or take it off the list in %s",
				skill, a.Slug, skill, home.Abbreviate(a.Path)))
			continue
		}
		if doc, err := source.document(name); b.ok(err) {
			about := doc.Text("description")
			if dir := filepath.Dir(name); strings.EqualFold(filepath.Base(dir), skill) && len(source.list(dir)) > 1 {
				companions, err := realPath(filepath.Join(source.root, dir)) // which is what a CLI checks its rules against
				if !b.ok(err) {
					return
				}
				about += "\nFiles that this skill names are in " + companions + "."
				b.skillDirs = append(b.skillDirs, companions)
			}
			b.section("Skill: "+skill, about+"\n\n"+doc.Body)
		}
	}
}

func (b *promptBuilder) findSkill(skill string) (source folder, name string, found bool) {
	if strings.ContainsAny(skill, `/\`) || strings.HasPrefix(skill, ".") {
		return folder{}, "", false
	}
	for _, place := range []struct {
		source folder
		dir    string
	}{{b.own, ".apc/skills/"}, {b.vault, "skills/"}} {
		for _, form := range []string{"/SKILL.md", ".md"} {
			if name, found := place.source.find(place.dir + skill + form); found {
				return place.source, name, true
			}
		}
	}
	return folder{}, "", false
}

func (b *promptBuilder) rules() {
	var conditional, notRules []string
	for _, name := range b.own.list(rulesDir) {
		if b.err != nil || strings.HasPrefix(name, ".") {
			continue
		}
		if !isMarkdown(name) {
			notRules = append(notRules, name)
			continue
		}
		doc, err := b.own.document(rulesDir + "/" + name)
		switch {
		case err != nil:
			b.warnings = append(b.warnings, "a rule is left out: "+err.Error())
		case doc.Bool("alwaysApply"):
			b.section("Rule: "+strings.TrimSuffix(name, filepath.Ext(name)), doc.Body)
		default:
			conditional = append(conditional, name)
		}
	}
	b.leaveOut(conditional, "a rule counts only with `alwaysApply: true` in its frontmatter, whatever its globs; add that to include it")
	b.leaveOut(notRules, "only .md and .mdc files directly in that folder are read")
}

func (b *promptBuilder) leaveOut(names []string, reason string) {
	if len(names) > 0 {
		b.leftOut = append(b.leftOut, fmt.Sprintf("left out of the system prompt, from %s: %s; %s", rulesDir, plain.Line(strings.Join(names, ", "), 1000), reason))
	}
}
