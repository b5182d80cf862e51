"""The intermediate representation that every frontend produces and the engine reads."""
