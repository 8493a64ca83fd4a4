package dialect

import "fmt"

func (d database) Convert(expr string, from, to Type) (Conversion, error) {
	switch {
	case same(from, to) || to.Kind == Unknown:
		return Conversion{Value: expr}, nil
	case Widens(from, to):
		return Conversion{Value: cast(d.flavor, expr, to)}, nil
	case to == text:
		return Conversion{Value: d.Text(expr, from)}, nil
	}
	return Conversion{}, fmt.Errorf("%s cannot be converted to %s", from, to)
}
