package testdb

import "errors"

// Outage ends the server for as long as during takes, and then starts it again with the same data and port.
func (s *Server) Outage(during func() error) error {
	if err := s.halt("keep"); err != nil {
		return err
	}
	return errors.Join(during(), s.launch())
}
