/* km
description: Read files into a work table. A row that cannot be read arrives with its place and its fault.
extends: sql
streams: true
*/
