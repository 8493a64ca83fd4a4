package module

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// ListMembers gives each field of a struct, entry of a map and item of a list, under the path by which a template
// reaches it. The members of an item share its line.
func ListMembers(path string, v reflect.Value, add func(path, value string)) {
	eachMember(v, func(name string, member reflect.Value) {
		at, text := path+"."+name, brief(member)
		_, prints := member.Interface().(fmt.Stringer)
		member = indirect(member)
		switch {
		case member.Kind() == reflect.Slice && member.Len() > 0 && indirect(member.Index(0)).Kind() == reflect.Struct:
			for i := range member.Len() {
				add(fmt.Sprintf("%s[%d]", at, i), inline(member.Index(i)))
			}
		case member.Kind() == reflect.Struct || member.Kind() == reflect.Map && member.Len() > 0:
			if prints {
				add(at, text)
			}
			ListMembers(at, member, add)
		default:
			add(at, text)
		}
	})
}

func indirect(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}

// eachMember hides passwords by their names too, since a short one is masked only where it stands alone.
func eachMember(v reflect.Value, visit func(name string, member reflect.Value)) {
	show := func(name string, member reflect.Value) {
		if strings.Contains(strings.ToLower(name), "password") && indirect(member).IsValid() && !indirect(member).IsZero() {
			member = reflect.ValueOf("***")
		}
		visit(name, member)
	}
	if missing, ok := v.Interface().(interface{ Missing() (string, error) }); ok {
		if table, err := missing.Missing(); err == nil {
			defer show("Missing", reflect.ValueOf(table))
		}
	}
	v = indirect(v)
	if v.Kind() == reflect.Map {
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			show(key.String(), v.MapIndex(key))
		}
		return
	}
	for _, field := range reflect.VisibleFields(v.Type()) {
		if member, err := v.FieldByIndexErr(field.Index); err == nil && field.IsExported() && !field.Anonymous {
			show(field.Name, member)
		}
	}
}

// inline is an item as it prints, and then its fields that are set.
func inline(item reflect.Value) string {
	var parts []string
	if prints, ok := item.Interface().(fmt.Stringer); ok {
		parts = append(parts, prints.String())
	}
	eachMember(item, func(name string, member reflect.Value) {
		if text := brief(member); !member.IsZero() && text != "" {
			if strings.ContainsAny(text, " \n") {
				text = strconv.Quote(strings.Join(strings.Fields(text), " "))
			}
			parts = append(parts, name+"="+text)
		}
	})
	return strings.Join(parts, " ")
}

// brief is a value as a template prints it.
func brief(v reflect.Value) string {
	if v := indirect(v); !v.IsValid() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0 {
		return ""
	}
	return fmt.Sprint(v.Interface())
}
