package sink

import (
	"reflect"
	"slices"
	"testing"

	"github.com/sinkguard/sinkguard/internal/rules/quoting"
)

// Config repeats the fields of Rules so that a literal stays flat. One that is not
// copied would be accepted and then screen nothing.
func TestEachRuleInConfigTakesEffect(t *testing.T) {
	outer := []string{"Shells", "Presets", "Tools", "ToolPrefix", "Server", "OnBlocked"}
	var c Config
	for field, value := range reflect.ValueOf(&c).Elem().Fields() {
		if slices.Contains(outer, field.Name) {
			continue
		}
		switch value.Kind() {
		case reflect.Bool:
			value.SetBool(true)
		case reflect.String:
			value.SetString(field.Name)
		case reflect.Slice:
			value.Set(reflect.ValueOf([]string{field.Name}))
		case reflect.Map:
			value.Set(reflect.MakeMap(field.Type))
			value.SetMapIndex(reflect.ValueOf(field.Name), reflect.Zero(field.Type.Elem()))
		default:
			value.Set(reflect.New(field.Type.Elem()))
		}
		twin, ok := reflect.TypeFor[Rules]().FieldByName(field.Name)
		if !ok || twin.Tag != field.Tag ||
			!reflect.DeepEqual(reflect.ValueOf(c.rules()).FieldByIndex(twin.Index).Interface(), value.Interface()) {
			t.Errorf("Config.%s does not reach Rules under the same key", field.Name)
		}
	}
}

func TestQuotingsAreTheKnownContexts(t *testing.T) {
	public := []Quoting{Unquoted, Words, Double, Single, UnquotedOrEmpty, DoubleEscaped, FlagValue, Nested}
	if !slices.EqualFunc(public, quoting.Contexts(),
		func(q Quoting, c quoting.Context) bool { return string(q) == string(c) }) {
		t.Errorf("constants %q, contexts %q", public, quoting.Contexts())
	}
}
