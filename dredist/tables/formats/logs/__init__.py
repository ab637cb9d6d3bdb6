"""Line-oriented logs. A line's header is parsed once for each distinct *shape*, and cut out by compiled loops."""
