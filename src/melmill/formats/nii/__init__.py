"""The records of NII's Tacotron: one tf.train.Example to a file."""
