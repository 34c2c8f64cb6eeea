package policy

// UnmarshalYAML reads a rule from its keys, or from its pattern alone.
func (r *Rule) UnmarshalYAML(unmarshal func(any) error) error {
	if unmarshal(&r.Pattern) == nil {
		return nil
	}
	type keys Rule
	return unmarshal((*keys)(r))
}
